// What a holder asks of a store, and the rule by which every store answers.
//
// A lease that merely expires is not enough: its holder may be paused with IDs still in its rings, and clocks
// disagree. So a record holds a bound in ID time. A holder mints no tick past the bound that the store acknowledged,
// and its successor starts above it. Requests and replies may be lost, late or repeated.
import type { FlakepoolError } from '../../errors.js';
import type { Timeline } from '../../sequence/timeline.js';

/** The version of the stored records. A store refuses any other. */
export const recordFormat = 1;

/** How far a taker's clock may be from its store's. */
export const greatestSkewMs = 10_000;

/** How a store that keeps text writes the owner of a released identity. */
export const noOwner = 'free';

export interface LeaseRecord {
  /** The token of the take that holds the identity, or `null` after its release. */
  readonly owner: string | null;
  /** No tick that starts after this time, in Unix milliseconds, has been minted. */
  readonly boundMs: number;
}

/** The record of each identity in a request, in its order: `undefined` where there is none. */
type LeaseRecords = readonly (LeaseRecord | undefined)[];

/** `identities` are whole numbers in decimal, without repeats. An `owner` is made of a-z, 0-9, `-` and `_`. */
export type LeaseRequest = { readonly identities: readonly string[] } & (
  | { readonly op: 'read'; readonly countsRoom?: true }
  | { readonly op: 'take'; readonly owner: string; readonly found: LeaseRecords; readonly boundMs: number }
  | {
      readonly op: 'renew';
      readonly owner: string;
      readonly boundMs: number;
      /** The holder's acknowledged bound while its lease still runs, or `null` once it has lapsed. */
      readonly runsUntilMs: number | null;
    }
  | { readonly op: 'release'; readonly owner: string; readonly boundsMs: readonly number[] }
);

export interface LeaseReply {
  /** The records as they stand after the request. */
  readonly records: LeaseRecords;
  /** The records as the store found them. A holder needs them of a renewal or release, to see that writes were kept. */
  readonly before?: LeaseRecords;
  /** The store's own clock, where it has one. */
  readonly storeTimeMs?: number;
  /** For how much longer a store that may have lost writes refuses takes and the renewal of lapsed leases. */
  readonly quarantinedForMs?: number;
  /** The last sign that it may have, in words that follow its name: "has evicted keys". It outlasts the quarantine. */
  readonly lossSign?: string;
  /** For a while after the store has refused to make another record: why. Only identities that have one can be taken. */
  readonly full?: FlakepoolError;
  /** For a read that `countsRoom`: how many more records the store is sure to allow, where a quota may limit them. */
  readonly roomForRecords?: number;
  /** Why the store may forget a write that it acknowledged. Such a store says so in every reply. */
  readonly mayForget?: Forgetfulness;
  /** Things to warn of that the store has just found out. */
  readonly cautions?: readonly FlakepoolError[];
}

export interface Forgetfulness {
  /** In words that follow the store's name: "runs with fsync off". */
  readonly cause: string;
  /** A sentence that says how to make this store keep its writes. */
  readonly remedy: string;
}

export type Quarantine = Pick<LeaseReply, 'quarantinedForMs' | 'lossSign'>;

/** What a pool tells its store once. */
export interface LeaseScope {
  readonly namespace: string;
  /** The family of layouts. A namespace belongs to the first that uses it. */
  readonly family: string;
  /** How long after a loss of writes a forgotten holder may still be minting. */
  readonly quarantineMs: number;
}

/** The longest lease, the rest of its last tick, and a margin for clocks that differ a little. */
export function quarantineMsFor(ttlMs: number, maxBorrowMs: number, tickMs: number): number {
  return ttlMs + maxBorrowMs + tickMs + 2000;
}

/**
 * Applies `recordAfter` to each identity atomically, and replies once the writes are kept. It throws a
 * `FlakepoolError` for what asking again will not mend, and anything else for what it may.
 */
export interface RecordStore {
  /** For messages: "Redis", "the lease directory /x". Never holds a password. */
  readonly name: string;
  send(request: LeaseRequest): Promise<LeaseReply>;
  /** Given by a store that makes a call for each record, since a request has a time limit. */
  readonly mostInOneWrite?: number;
  /** Every identity that has a record in the namespace, in any order. It writes nothing. */
  identities(): Promise<readonly string[]>;
  /** The namespaces that the store holds, escaped as stored, in any order. It writes nothing. */
  namespaces?(): Promise<readonly string[]>;
  /** The quarantine that a newcomer would meet now. It writes nothing, and so does not start one. */
  quarantine?(): Promise<Quarantine>;
  /** Its user has finished, so it may end connections that it opened itself. It never rejects. */
  close?(): Promise<void>;
  /** Why a request has had no answer, where the store can tell that the server is not the cause. */
  explainSilence?(): Error | undefined;
  /** Offered by stores that need no event loop. */
  sendSync?(request: LeaseRequest): LeaseReply;
  /** Offered by a host store, so that another thread can open it too. */
  readonly address?: StoreAddress;
}

export interface StoreAddress {
  readonly dir: string;
  readonly scope: LeaseScope;
}

/** The record of the request's identity at `index` after the request: the same object if nothing is to be written. */
export function recordAfter(
  record: LeaseRecord | undefined,
  request: LeaseRequest,
  index: number,
): LeaseRecord | undefined {
  switch (request.op) {
    case 'read':
      return record;
    case 'take': {
      // The bound is compared too: the same owner may have renewed since the taker looked.
      const found = request.found[index];
      const unchanged = record?.owner === found?.owner && record?.boundMs === found?.boundMs;
      return unchanged ? { owner: request.owner, boundMs: request.boundMs } : record;
    }
    case 'renew': {
      const writes = record ? record.owner === request.owner && record.boundMs < request.boundMs : request.runsUntilMs;
      return writes ? { owner: request.owner, boundMs: request.boundMs } : record;
    }
    case 'release':
      return record?.owner === request.owner ? { owner: null, boundMs: request.boundsMs[index] } : record;
  }
}

/** Whether it may be taken at that time. The tick that holds its bound may have been minted, to its end. */
export function isFree(record: LeaseRecord | undefined, timeline: Timeline, timeMs: number): boolean {
  return !record || timeline.tickAt(record.boundMs) < timeline.tickAt(timeMs);
}

export function renewal(
  owner: string,
  identities: readonly string[],
  heldUntilMs: number,
  nowMs: number,
  boundMs: number,
): LeaseRequest {
  return { op: 'renew', identities, owner, boundMs, runsUntilMs: nowMs <= heldUntilMs ? heldUntilMs : null };
}

/** The bound that holds for every identity in the reply, or `undefined` if one is not the owner's. */
export function acknowledgedBound({ records }: LeaseReply, owner: string): number | undefined {
  let boundMs = Number.POSITIVE_INFINITY;
  for (const record of records) {
    if (record?.owner !== owner) return undefined;
    boundMs = Math.min(boundMs, record.boundMs);
  }
  return boundMs;
}
