// The IDs that --fill keeps. A backfill counts from 0 in each tick, so on a store that does not know of them it would
// mint them again.
import { FlakepoolError } from '../../errors.js';
import type { Layout } from '../../layout/index.js';

export interface Span {
  from: number;
  to: number;
}

export class KeptIds {
  readonly #layout: Layout;
  readonly #fields: [string, number][];
  /** When each worker ID was in use, with the backfill's values in the other fields. */
  readonly #spans = new Map<number, Span>();

  constructor(layout: Layout, fields: Record<string, number>) {
    this.#layout = layout;
    this.#fields = Object.entries(fields);
  }

  add(id: bigint): void {
    if (!this.#layout.isId(id)) return;
    const parts = this.#layout.decode(id);
    if (this.#fields.some(([name, value]) => parts[name] !== value)) return;
    const { from = parts.timestamp, to = parts.timestamp } = this.#spans.get(parts.worker) ?? {};
    this.#spans.set(parts.worker, { from: Math.min(from, parts.timestamp), to: Math.max(to, parts.timestamp) });
  }

  /** Refuses worker IDs that the store gave as unused in a span, if the input shows otherwise. */
  check(workerIds: readonly number[], { from, to }: Span): void {
    for (const workerId of workerIds) {
      const used = this.#spans.get(workerId);
      if (!used || used.from > to || used.to + this.#layout.tickMs <= from) continue;
      throw new FlakepoolError(
        'ERR_WORKER_IDS_TAKEN',
        `The input has IDs of worker ID ${workerId} that the store did not know of, and new ones could repeat them. Give the store and --namespace that they were made with. If another system made them, give --worker-ids that it never used.`,
      );
    }
  }
}
