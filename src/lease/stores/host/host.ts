// Which directory a host lease uses, and where the default one is refused.
import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { invalidOption, show } from '../../../checks.js';
import type { FlakepoolError } from '../../../errors.js';
import { defineLease, type Lease, type LeaseOptions, localTtlMs, type StoreKind } from '../../lease.js';
import type { LeaseScope } from '../../protocol/records.js';
import { reservedFor } from '../../protocol/reservation-owner.js';
import { describeSlots, identitiesIn, type Slot } from '../../protocol/slots.js';
import { fs, unusableDirectory } from './files.js';
import { HostStore } from './store.js';
import { ifReadable, isContainer, isProduction, replicatedPlace } from './surroundings.js';

export interface HostLeaseOptions extends LeaseOptions {
  /** Default: that of `FLAKEPOOL_STORE=host:DIR`, else `FLAKEPOOL_STATE_DIR`, else the user's state directory. */
  dir?: string;
}

const moveAdvice =
  'To leave a directory that is in use, stop its pools and run: FLAKEPOOL_MOVE_TO="$FLAKEPOOL_STORE" flakepool leases ' +
  'move --store host: (with any --namespace or layout).';

/** Keeps apart the processes that share a directory. Replicas that share none need a network store. */
export function hostLease(options: HostLeaseOptions = {}): Lease {
  const dir: unknown = options?.dir;
  if (dir !== undefined) return defineLease(directoryKind(checkDir('dir', dir)), options);
  const url = process.env.FLAKEPOOL_STORE?.trim();
  const kind = url?.startsWith('host:')
    ? hostUrlKind(url)
    : defaultDirectoryKind('by name', options?.among !== undefined);
  return defineLease(kind, options);
}

/** For `host:` and `host:DIR`, which say on purpose that all writers share the directory. */
export function hostUrlKind(url: string): StoreKind {
  const dir = url.slice('host:'.length);
  // No shell has expanded the ~, and host://name would be taken for a server.
  if (/^(~|\/\/[^/])/.test(dir)) throw invalidOption(`Write ${show(url)} with a whole path, as in host:/var/lib/ids.`);
  return directoryKind(dir ? checkDir('What follows host:', dir) : defaultDir());
}

/** The directory that nobody named, for a program that asked for a host lease 'by name', or got one 'by default'. */
export function defaultDirectoryKind(asked: 'by name' | 'by default', hasOwnRange = false): StoreKind {
  const kind = directoryKind(defaultDir());
  const storeAtFirst = process.env.FLAKEPOOL_STORE;
  const alsoInCode = asked === 'by name' ? ', and write storeLease for any hostLease' : '';
  return {
    ...kind,
    open(scope) {
      if (process.env.FLAKEPOOL_STORE !== storeAtFirst) throw storeNamedLate();
      if (storeAtFirst && !hasOwnRange) throw storeIgnored();
      const place = replicatedPlace() ?? (asked === 'by default' && isProduction() && 'with NODE_ENV=production');
      if (place) throw storeNotNamed(place, alsoInCode);
      return kind.open(scope);
    },
    caution() {
      if (process.env.FLAKEPOOL_STATE_DIR || !isContainer()) return undefined;
      return (
        `These IDs are unique only among the users of ${kind.description}, which other containers do not share. ` +
        `Set FLAKEPOOL_STORE to the URL of a store${alsoInCode}. If nothing else mints these IDs, set it to "host:".`
      );
    },
  };
}

/** Exact worker IDs are leased in the default directory until `FLAKEPOOL_STORE` is set, so setting that is a move. */
export function refuseIfUsedOnHost(kind: StoreKind, scope: LeaseScope, slots: readonly Slot[]): void {
  // With no home, or no permission to look, no pool has leased there.
  const usual = ifReadable(() => fs.statSync(defaultDir(), { bigint: true }));
  const named =
    kind.name === 'hostLease' ? ifReadable(() => fs.statSync(String(kind.place), { bigint: true })) : undefined;
  if (!usual || (usual.dev === named?.dev && usual.ino === named.ino)) return;
  const store = new HostStore({ dir: defaultDir(), scope });
  const { records } = store.sendSync({ op: 'read', identities: identitiesIn(slots) });
  const used = slots.filter((_, index) => records[index]?.boundMs && !reservedFor(records[index]));
  if (used.length === 0) return;
  throw invalidOption(
    `Worker IDs ${describeSlots(used)} have been used in the lease directory ${defaultDir()}, and the store in ` +
      `FLAKEPOOL_STORE knows nothing of that. ${moveAdvice} If those IDs are in no table that this program writes, ` +
      'give storeLease({ among, count }) in place of exact worker IDs.',
  );
}

function directoryKind(path: string): StoreKind {
  const dir = resolve(path);
  return {
    name: 'hostLease',
    description: `the lease directory ${dir}`,
    defaultTtlMs: localTtlMs,
    place: dir,
    extraOptions: ['dir'],
    open: (scope) => new HostStore({ dir, scope }),
  };
}

function checkDir(name: string, dir: unknown): string {
  if (typeof dir === 'string' && dir !== '' && !/\0|^[a-z+]{2,}:\/\//.test(dir)) return dir;
  throw invalidOption(`${name} must be the path of a directory, not ${show(dir)}. Leave it out for the default.`);
}

function defaultDir(): string {
  const { FLAKEPOOL_STATE_DIR: named } = process.env;
  return named ? checkDir('FLAKEPOOL_STATE_DIR', named) : join(userStateDir(), 'flakepool');
}

function userStateDir(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  const set = process.platform === 'win32' ? LOCALAPPDATA : XDG_STATE_HOME;
  if (set && isAbsolute(set)) return set;
  try {
    const home = homedir();
    // A relative path would give each working directory leases of its own.
    if (!isAbsolute(home)) throw new Error(`the home directory is ${show(home)}`);
    return join(home, process.platform === 'darwin' ? 'Library/Application Support' : '.local/state');
  } catch (error) {
    throw unusableDirectory("under the user's home", error);
  }
}

function storeNotNamed(place: string, alsoInCode: string): FlakepoolError {
  const example = place === 'on Kubernetes' ? 'kubernetes: or postgres://…' : 'postgres://… or redis://…';
  return invalidOption(
    `This process runs ${place}, so it must say where its leases live: replicas with a directory each would mint ` +
      `the same IDs. Set FLAKEPOOL_STORE to a store that they all share, such as ${example}` +
      `${alsoInCode}. If every writer shares one lasting ` +
      'directory, set FLAKEPOOL_STORE=host:DIR, or host: for the default directory.',
  );
}

function storeIgnored(): FlakepoolError {
  return invalidOption(
    'FLAKEPOOL_STORE names a store, and hostLease() would lease from a directory instead, so the two could give out ' +
      `the same worker IDs. Write storeLease for hostLease. ${moveAdvice} If these IDs never share a table with the ` +
      "store's, give hostLease a dir.",
  );
}

function storeNamedLate(): FlakepoolError {
  return invalidOption(
    'FLAKEPOOL_STORE was set only after this lease was made, which would therefore use a directory. Load the ' +
      'environment first, as node --env-file does.',
  );
}
