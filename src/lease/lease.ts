// The opaque value that `hostLease` and its siblings return, and the options that they share.
import { checkInteger, checkOptions, invalidOption, show } from '../checks.js';
import { type Geometry, lastValueOf } from '../layout/geometry.js';
import { familyOf } from '../sequence/identity.js';
import { longestMs } from '../sequence/options.js';
import { type LeaseScope, quarantineMsFor, type RecordStore } from './protocol/records.js';
import { type WorkerIdList, WorkerIdSet } from './worker-ids.js';

export interface LeaseOptions {
  /** How many worker IDs to lease. Each adds one run a tick to the ceiling. Default: 4, or 1 in a crowded store. */
  count?: number;
  /** The worker IDs to pick from. Default: all that the layout has, and for a pool the top eighth last. */
  among?: WorkerIdList;
  /** How far ahead the lease is kept, and so how long a crashed holder's worker IDs stay taken. */
  ttlMs?: number;
  /** Pools exclude each other only within a namespace. Default: one for each epoch, tick and split of the bits. */
  namespace?: string;
}

declare const opaque: unique symbol;

/** Says where a pool gets its worker IDs. Pass it as `workerIds`; several pools may share one. */
export interface Lease {
  readonly [opaque]: true;
}

/** What a kind of store adds to the shared options. */
export interface StoreKind {
  /** The public function's name. */
  readonly name: string;
  /** For messages, where the lease shows its store: a directory, or a URL without its user, password and query. */
  readonly description?: string;
  /** Given by a store that is not on a network. */
  readonly defaultTtlMs?: number;
  readonly extraOptions?: readonly string[];
  /** Which store it is, as far as that shows without I/O: the same text, or the same client, means the same store. */
  readonly place?: unknown;
  /** Sends no request. It throws where the store cannot or must not be used. */
  readonly open: (scope: LeaseScope) => RecordStore;
  /** Something that the pool should warn of when it starts. */
  caution?(): string | undefined;
}

/** A lease's options, fitted to a layout. */
export interface LeasePlan {
  readonly kind: StoreKind;
  /** The most worker IDs that a pool takes. */
  readonly count: number;
  /** What it takes instead when fewer than half of them are free. */
  readonly crowdedCount: number;
  /** The option as it was given. */
  readonly givenCount: number | undefined;
  readonly among: WorkerIdSet;
  /** With no `among`, the start of the top eighth, which pools leave to backfills until the rest run short. */
  readonly backfillRoomFrom: number | undefined;
  readonly ttlMs: number;
  /** It is over a network and was given no `ttlMs`, so a pool may ask for a long lease. */
  readonly mayBeLong: boolean;
  readonly namespace: string;
}

export const localTtlMs = 5000;
export const networkTtlMs = 15_000;
export const mostWorkerIds = 4096;
export const shortestTtlMs = 100;
export const longestTtlMs = longestMs;
const defaultCount = 4;
const longestNamespaceBytes = 64;

// A lease may come from another copy of the package.
const planKey = Symbol.for('flakepool.lease');
const kindKey = Symbol.for('flakepool.lease.kind');
type Planner = (geometry: Geometry) => LeasePlan;

export function defineLease(kind: StoreKind, options: LeaseOptions, caller = kind.name): Lease {
  checkOptions(caller, options, ['count', 'among', 'ttlMs', 'namespace', ...(kind.extraOptions ?? [])]);
  const count = options.count === undefined ? undefined : checkInteger('count', options.count, 1, mostWorkerIds);
  const listed = options.among === undefined ? undefined : WorkerIdSet.parse('among', options.among);
  const { ttlMs = kind.defaultTtlMs ?? networkTtlMs, namespace } = options;
  checkInteger('ttlMs', ttlMs, shortestTtlMs, longestTtlMs);
  if (namespace !== undefined) checkNamespace(namespace);
  if (listed) checkCountFits(count, listed);
  const mayBeLong = options.ttlMs === undefined && ttlMs === networkTtlMs;

  const plan: Planner = (geometry) => {
    const among = listed ?? new WorkerIdSet([[0, lastValueOf(geometry, 'worker')]]);
    checkInLayout(among, geometry);
    checkCountFits(count, among);
    const most = count ?? Math.min(defaultCount, among.size);
    const counts = { count: most, crowdedCount: count || listed ? most : 1, givenCount: count };
    const backfillRoomFrom = listed ? undefined : among.size - Math.floor(among.size / 8);
    return { kind, ...counts, among, backfillRoomFrom, ttlMs, mayBeLong, namespace: namespace ?? familyOf(geometry) };
  };
  return Object.freeze({ [planKey]: plan, [kindKey]: kind }) as unknown as Lease;
}

export function isLease(value: unknown): value is Lease {
  return typeof value === 'object' && value !== null && planKey in value;
}

export function planLease(lease: Lease, geometry: Geometry): LeasePlan {
  return (lease as unknown as Record<typeof planKey, Planner>)[planKey](geometry);
}

/** Only a pool has a `maxBorrowMs` of its own. */
export const quarantineMsOf = ({ ttlMs }: LeasePlan, { tickMs }: Geometry, maxBorrowMs = 1000) =>
  quarantineMsFor(ttlMs, maxBorrowMs, tickMs);

/** Sends no request. It throws where the store cannot or must not be used. Its caller closes it. */
export function openStore(plan: LeasePlan, layout: Geometry, quarantineMs = quarantineMsOf(plan, layout)): RecordStore {
  return plan.kind.open({ namespace: plan.namespace, family: familyOf(layout), quarantineMs });
}

export function storeKindOf(lease: Lease): StoreKind {
  return (lease as unknown as Record<typeof kindKey, StoreKind>)[kindKey];
}

/** For `StoreKind.place`: the address as text, or the client where a part of it is an object or a function. */
export function storePlace(client: object, address: readonly unknown[]): unknown {
  const isPlain = (part: unknown) => part == null || ['string', 'number', 'boolean'].includes(typeof part);
  return address.flat().every(isPlain) ? JSON.stringify(address) : client;
}

/** Reads worker IDs that are each to be asked for. `name` is the option's or the argument's. */
export function checkWorkerIds(name: string, list: unknown, geometry: Geometry, most = mostWorkerIds): WorkerIdSet {
  const workerIds = WorkerIdSet.parse(name, list);
  if (workerIds.size > most) throw invalidOption(`${name} lists ${workerIds.size} IDs. List at most ${most}.`);
  checkInLayout(workerIds, geometry);
  return workerIds;
}

function checkInLayout({ highest }: WorkerIdSet, geometry: Geometry): void {
  const lastWorkerId = lastValueOf(geometry, 'worker');
  if (highest <= lastWorkerId) return;
  throw invalidOption(
    `Worker ID ${highest} is out of range: this layout has 0 to ${lastWorkerId}. Choose among those, or, for tables ` +
      'that hold no IDs yet, a layout with more worker bits.',
  );
}

function checkCountFits(count: number | undefined, among: WorkerIdSet): void {
  if (count === undefined || count <= among.size) return;
  throw invalidOption(
    `count is ${count}, but there are only ${among.size} worker IDs to pick from (up to ${among.highest}). ` +
      'Lower count, or widen among to worker IDs that nothing uses outside this store.',
  );
}

export function isShortText(value: unknown, mostBytes: number): value is string {
  // Lone surrogates would all be stored as one replacement character.
  return typeof value === 'string' && /^[^\p{Cc}\p{Cs}]+$/u.test(value) && Buffer.byteLength(value) <= mostBytes;
}

function checkNamespace(namespace: unknown): void {
  if (isShortText(namespace, longestNamespaceBytes)) return;
  throw invalidOption(
    `namespace must be text of 1 to ${longestNamespaceBytes} bytes with no control characters, not ${show(namespace)}.`,
  );
}

/** A namespace as a part of a path or key: no separators, and distinct even where case is ignored. */
export function escapeNamespace(namespace: string): string {
  return namespace.replace(/[^a-z0-9_-]/gu, (character) =>
    Buffer.from(character).toString('hex').replace(/../g, '%$&'),
  );
}
