// Frees worker IDs before their bounds have passed, and so ends reservations too.
//
// It is a take of the records as they were found, then a release, so it loses to any pool that gets in between. A bound
// comes down to the present and no further: a backfill would take a lower one, or none, for a past that was never used.
import { hostname } from 'node:os';
import { FlakepoolError } from '../../errors.js';
import { describeTime } from '../../sequence/timeline.js';
import { monotonicMs, wallMs } from '../../time.js';
import { Alarm, keepAlive } from '../../waiting.js';
import { newOwner, parseOwner } from '../protocol/owner.js';
import { parseReservationOwner } from '../protocol/reservation.js';
import { describeWorkerIds } from '../worker-ids.js';
import { batchesOf } from './batches.js';
import type { LeaseEntry, NamespaceRecords, Reading } from './namespace-records.js';

const pollMs = 250;
const shortWatchMs = 10_000;
/** A token without terms and a bound further off than this is taken for a wrong clock, not for a long lease. */
const longestGuessedTtlMs = 120_000;

/** A live holder renews after a third of its lease, or after half if its event loop is blocked. */
const renewsWithinMs = (ttlMs: number) => ttlMs / 2 + 1000;

export class Clearing {
  /** The records to clear: those that are not free. */
  readonly found: Reading;
  /** For how long they must stay as they are before they are cleared. */
  readonly watchMs: number;
  readonly #records: NamespaceRecords;

  /** Changes nothing. */
  static async plan(records: NamespaceRecords, wanted: (identity: string) => boolean): Promise<Clearing> {
    const { nowMs, entries } = await records.read(wanted);
    return new Clearing(records, { nowMs, entries: new Map([...entries].filter(([, { state }]) => state !== 'free')) });
  }

  private constructor(records: NamespaceRecords, found: Reading) {
    this.#records = records;
    this.found = found;
    this.watchMs = [...found.entries.values()].reduce((ms, entry) => Math.max(ms, this.#watchMsFor(entry)), 0);
  }

  /** Gives the time from which they are free. */
  async run(): Promise<number> {
    const { timeline } = this.#records;
    let boundMs = await this.#watch();
    for (const { owner } of this.found.entries.values()) {
      const reservation = parseReservationOwner(owner);
      // What was minted under it, or before it, may have gone by a clock that is ahead of the store's.
      if (reservation) boundMs = Math.max(boundMs, reservation.takenAtMs, wallMs());
    }
    await this.#lowerTo(boundMs);
    return timeline.startOf(timeline.tickAt(boundMs) + 1);
  }

  async #lowerTo(boundMs: number): Promise<void> {
    const due = [...this.found.entries].filter(([, entry]) => entry.boundMs > boundMs);
    const owner = newOwner();
    const missed: LeaseEntry[] = [];
    let waitMs = 0;
    for (const batch of batchesOf(due)) {
      const identities = batch.map(([identity]) => identity);
      const found = batch.map(([, entry]) => entry);
      // The take already sets the bound, so a crash before the release leaves the records free.
      const { records, quarantinedForMs = 0 } = await this.#records.send({
        op: 'take',
        identities,
        owner,
        found,
        boundMs,
      });
      await this.#records.send({ op: 'release', identities, owner, boundsMs: identities.map(() => boundMs) });
      missed.push(...found.filter((_, index) => records[index]?.owner !== owner));
      waitMs = Math.max(waitMs, quarantinedForMs);
    }
    if (missed.length === 0) return;
    const outcome = missed.length < due.length ? 'The others were cleared.' : 'Nothing was cleared.';
    throw waitMs > 0 ? notYet(this.#records.storeName, waitMs, outcome) : inUse(missed, outcome);
  }

  /** Gives the store's time at the end. */
  async #watch(): Promise<number> {
    const { entries } = this.found;
    const endMs = monotonicMs() + this.watchMs;
    for (;;) {
      const isLast = monotonicMs() >= endMs;
      const latest = await this.#records.read((identity) => entries.has(identity));
      const changed = [...entries].filter(([identity, { owner, boundMs }]) => {
        const entry = latest.entries.get(identity);
        return entry?.owner !== owner || entry.boundMs !== boundMs;
      });
      if (changed.length > 0)
        throw inUse(
          changed.map(([, entry]) => entry),
          'Nothing was cleared.',
        );
      if (isLast) return latest.nowMs;
      await keepAlive(new Alarm().sleep(pollMs));
    }
  }

  #watchMsFor({ workerId, owner, boundMs, state }: LeaseEntry): number {
    if (owner === null || state === 'reserved') return 0;
    const holder = parseOwner(owner);
    const { ttlMs: usualTtlMs } = this.#records.plan;
    const leftMs = boundMs - this.found.nowMs;
    const ttlMs = holder?.terms?.ttlMs ?? (leftMs <= longestGuessedTtlMs ? Math.max(usualTtlMs, leftMs) : undefined);
    if (ttlMs !== undefined && renewsWithinMs(ttlMs) <= shortWatchMs) return renewsWithinMs(ttlMs);
    // Its next renewal may be far off. On this host, its process can be looked for instead.
    if (holder && holder.host === parseOwner(newOwner())?.host) {
      if (holder.pid !== process.pid && isRunning(holder.pid)) throw stillRunning(workerId, holder.pid, boundMs);
      return renewsWithinMs(usualTtlMs);
    }
    return Math.min(renewsWithinMs(ttlMs ?? usualTtlMs), leftMs);
  }
}

function isRunning(pid: number): boolean {
  try {
    // Signal 0 sends nothing.
    return process.kill(pid, 0);
  } catch (error) {
    return Object(error).code === 'EPERM';
  }
}

function stillRunning(workerId: number, pid: number, boundMs: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_WORKER_IDS_TAKEN',
    `Worker ID ${workerId} is leased until ${describeTime(boundMs)} to process ${pid}, which is running on this host ` +
      `(${hostname()}) and may be renewing it. Nothing was cleared. Stop that process, or if it is not the holder, ` +
      'clear from another host or container.',
  );
}

function inUse(entries: readonly LeaseEntry[], outcome: string): FlakepoolError {
  const workerIds = describeWorkerIds(entries.map(({ workerId }) => workerId));
  const { owner } = entries[0];
  return new FlakepoolError(
    'ERR_WORKER_IDS_TAKEN',
    `The lease on worker IDs ${workerIds} is being renewed, or has just changed hands. ${outcome} ` +
      `${owner ? `Stop its holder, ${owner} (host_pid_token), then` : 'List the leases, then'} try again.`,
  );
}

function notYet(storeName: string, forMs: number, outcome: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `${storeName} may have lost writes, and lets nobody take worker IDs for ${Math.ceil(forMs / 1000)} s more. ` +
      `${outcome} Try again then.`,
  );
}
