import type { Dispatcher } from './dispatcher/dispatcher.js';
import { workerIdsOfSlice } from './memory/slice.js';
import type { IdCache } from './reader/cache.js';

/** Plain JSON. The counts cover every reader of the pool; what an attached reader caches is added in lots. */
export interface PoolStats {
  /** IDs handed out. */
  issued: number;
  /** How many of those came through a ring. */
  prefetched: number;
  /** IDs minted and waiting. */
  buffered: number;
  /** IDs minted and thrown away, mostly for their age. */
  discarded: number;
  /** Ticks in which a call found the sequence exhausted. */
  exhaustedTicks: number;
  /** Times that a reader slept for want of IDs. */
  waits: number;
  /** How far the latest tick minted is ahead of the clock. */
  leadMs: number;
  /** Backward steps of the clock. */
  clockSteps: number;
  /** The lease's stored bound in Unix milliseconds: in the past if it has lapsed, `null` while there is none. */
  leaseEndsAt: number | null;
  /** One for each slice. `running` says whether its thread is prefetching now. */
  threads: { workerIds: number[]; restarts: number; running: boolean }[];
}

export function statsOf(dispatcher: Dispatcher, cache: IdCache): PoolStats {
  const { control } = dispatcher;
  const { clock, timeline, settings, slices } = control;
  const cached = cache.settle();
  const grant = control.grant.read();
  control.nowMs();
  // Read first, as it is raised second.
  const prefetched = control.prefetched.load();
  const listed = settings.threadsStart === 'never' ? [] : slices.slice(0, grant?.workerIds.length);
  return {
    issued: control.handedOut(),
    prefetched,
    buffered: control.isClosed() ? 0 : slices.reduce((sum, { ring }) => sum + ring.size(), cached),
    discarded: slices.reduce((sum, { ring }) => sum + ring.dropped(), control.discarded.load()),
    exhaustedTicks: control.exhaustedTicks.load(),
    waits: control.waits.load(),
    leadMs: Math.max(timeline.startOf(control.highestTick()) - clock.wallMs, 0),
    clockSteps: clock.steps().count,
    leaseEndsAt: grant ? control.grant.storedBoundMs() : null,
    threads: listed.map((slice) => ({
      workerIds: workerIdsOfSlice(grant?.workerIds ?? [], slice.index, settings.slices),
      restarts: dispatcher.threads.posts[slice.index].restarts,
      running: slice.state() === 'running' && !control.isClosed(),
    })),
  };
}
