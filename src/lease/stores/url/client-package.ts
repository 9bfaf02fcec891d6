// Finds and loads the package of a store's client. None is imported: every bundler would then want them all.
import { FlakepoolError } from '../../../errors.js';
import { reasonOf } from '../../protocol/store-errors.js';

export const connectLimitMs = 5000;

/** The first of these packages that is installed beside flakepool or, since a bundle moves flakepool, beside the program. */
export function findClient(...names: string[]): { name: string; path: string } {
  for (const from of [import.meta.url, process.argv[1]]) {
    for (const name of names) {
      try {
        return { name, path: process.getBuiltinModule('node:module').createRequire(from).resolve(name) };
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

export function loadClient<Module>({ name, path }: ReturnType<typeof findClient>): Module {
  try {
    return process.getBuiltinModule('node:module').createRequire(path)(path);
  } catch (error) {
    throw unloadable(name, error);
  }
}

export function unloadable(name: string, error: unknown): FlakepoolError {
  const message = `The ${name} package cannot be loaded: ${reasonOf(error)}. Install it again.`;
  return new FlakepoolError('ERR_LEASE_STORE', message);
}
