import type { WorkerIdSet } from '../lease/worker-ids.js';
import type { Timeline } from '../sequence/timeline.js';
import type { Span } from './span.js';

/** What a backfill asks for. */
export interface ClaimTerms {
  readonly count: number;
  readonly among: WorkerIdSet;
  readonly span: Span;
  readonly timeline: Timeline;
  readonly storeName: string;
  /** This thread's generators, which mint without a lease. */
  readonly generators: {
    use(workerId: number): boolean;
    keepAfter(workerId: number, tick: number): void;
  };
}
