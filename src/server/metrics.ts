// A pool's stats in Prometheus's text format.
import type { PoolStats } from '../index.js';

export const metricsType = 'text/plain; version=0.0.4; charset=utf-8';

export function metricsOf(stats: PoolStats): string {
  const { threads } = stats;
  const workerCounts = threads.map(({ workerIds }) => workerIds.length);
  const restarts = threads.map((thread) => thread.restarts);
  return [
    metric('ids_issued_total', 'IDs handed out.', stats.issued),
    metric('ids_buffered', 'IDs minted and waiting.', stats.buffered),
    metric('ids_discarded_total', 'IDs minted and thrown away, mostly for their age.', stats.discarded),
    metric('exhausted_ticks_total', 'Ticks in which the sequence ran out.', stats.exhaustedTicks),
    metric('waits_total', 'Times that a reader slept for want of IDs.', stats.waits),
    metric('lead_seconds', 'How far the latest tick minted is ahead of the clock.', stats.leadMs / 1000),
    metric('clock_steps_total', 'Backward steps of the clock.', stats.clockSteps),
    metric('lease_end_timestamp_seconds', 'When the lease ends, or 0 without one.', (stats.leaseEndsAt ?? 0) / 1000),
    metric('worker_ids', 'Worker IDs that a thread mints for.', workerCounts),
    metric('thread_restarts_total', 'Times that a thread was replaced.', restarts),
  ].join('');
}

/** An array has a value for each thread. */
function metric(shortName: string, help: string, values: number | number[]): string {
  const name = `flakepool_${shortName}`;
  const samples = Array.isArray(values)
    ? values.map((value, thread) => `${name}{thread="${thread}"} ${value}\n`).join('')
    : `${name} ${values}\n`;
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n${samples}`;
}
