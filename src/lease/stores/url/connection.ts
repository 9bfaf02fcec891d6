// What the files that connect to a store by its URL have in common.
import type { Socket } from 'node:net';
import { invalidOption } from '../../../checks.js';
import { FlakepoolError, messageOf } from '../../../errors.js';
import { keepAlive, within } from '../../../waiting.js';
import type { StoreKind } from '../../lease.js';
import { reasonOf } from '../../protocol/store-errors.js';
import { badUrl } from './store-url.js';

/** A client that connects when it is first asked, and that never keeps an idle process alive. */
export interface Connection extends Pick<StoreKind, 'open'> {
  /** Drops the connections, whether or not the server answers. */
  close(): Promise<void>;
}

export const connectLimitMs = 5000;
export const farewellLimitMs = 200;

/**
 * The first of these packages that is installed beside flakepool or, since a bundle moves flakepool, beside the
 * program. None is imported: every bundler would then want them all.
 */
export function findClient(...names: string[]): { name: string; path: string; load(): unknown } {
  const { createRequire } = process.getBuiltinModule('node:module');
  for (const from of [import.meta.url, process.argv[1]]) {
    for (const name of names) {
      try {
        const path = createRequire(from).resolve(name);
        return { name, path, load: () => loadClient(name, () => createRequire(path)(path)) };
      } catch {
        // Not there.
      }
    }
  }
  throw new FlakepoolError(
    'ERR_LEASE_STORE',
    `This store needs the ${names.join(' or ')} package, which is not installed. Install it beside flakepool, and ` +
      `ship it outside any bundle: npm install ${names[0]}`,
  );
}

function loadClient(name: string, load: () => unknown): unknown {
  try {
    return load();
  } catch (error) {
    throw unloadable(name, error);
  }
}

export function unloadable(name: string, error: unknown): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `The ${name} package cannot be loaded: ${reasonOf(error)}. Install it again.`,
  );
}

/** For what a client throws when it reads the URL. Some of their messages quote it. */
export function unusableUrl(error: unknown): FlakepoolError {
  if (error instanceof FlakepoolError) return error;
  if (/:\/\/|Invalid URL|URI malformed/.test(messageOf(error))) return badUrl();
  return invalidOption(`The store URL cannot be used: ${reasonOf(error)}. Correct it.`);
}

/** Gives a client a moment to part from its server. It never rejects. */
export async function farewell(ending: Promise<unknown>): Promise<void> {
  await keepAlive(within(farewellLimitMs, Promise.allSettled([ending])));
}

/** The sockets of a SQL client's pool, which would leave them open until the server closes them. */
export class OwnSockets {
  readonly #open = new Set<Socket>();

  create(): Socket {
    const socket = new (process.getBuiltinModule('node:net').Socket)().unref();
    this.#open.add(socket);
    return socket.once('close', () => this.#open.delete(socket));
  }

  async closeAfter(ending: Promise<unknown>): Promise<void> {
    await farewell(ending);
    for (const socket of this.#open) socket.destroy();
  }
}
