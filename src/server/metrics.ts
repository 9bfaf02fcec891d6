// A pool's stats and warnings in Prometheus's text format.

import { type FlakepoolError, warningOf, warningReasons } from '../errors.js';
import type { IdPool } from '../index.js';

export const metricsType = 'text/plain; version=0.0.4; charset=utf-8';

type Samples = [labels: string, value: number][];

// Prometheus sees no increase in a series that first appears at 1.
const warningCounts = new Map(warningReasons.map((reason) => [labelsOf(warningOf(reason, '')), 0]));

export function countWarning(warning: FlakepoolError): void {
  const labels = labelsOf(warning);
  warningCounts.set(labels, (warningCounts.get(labels) ?? 0) + 1);
}

function labelsOf({ code, reason }: FlakepoolError): string {
  return `code="${code}",reason="${reason ?? ''}"`;
}

export function metricsOf(pool: IdPool): string {
  const stats = pool.stats();
  const { threads } = stats;
  // With no threads there is one sample without a label, so that a sum still counts the lease's worker IDs.
  const workerCounts =
    threads.length > 0 ? byThread(threads.map(({ workerIds }) => workerIds.length)) : pool.workerIds.length;
  const running = byThread(threads.map((thread) => Number(thread.running)));
  const restarts = byThread(threads.map((thread) => thread.restarts));
  return [
    metric('ids_issued_total', 'IDs handed out.', stats.issued),
    metric('ids_prefetched_total', 'IDs handed out that a thread had minted ahead.', stats.prefetched),
    metric('ids_buffered', 'IDs minted and waiting.', stats.buffered),
    metric('ids_discarded_total', 'IDs minted and thrown away, mostly for their age.', stats.discarded),
    metric('exhausted_ticks_total', 'Ticks in which the sequence ran out.', stats.exhaustedTicks),
    metric('waits_total', 'Times that a reader slept for want of IDs.', stats.waits),
    metric('lead_seconds', 'How far the latest tick minted is ahead of the clock.', stats.leadMs / 1000),
    metric('clock_steps_total', 'Backward steps of the clock.', stats.clockSteps),
    metric('lease_end_timestamp_seconds', 'When the lease ends, or 0 without one.', (stats.leaseEndsAt ?? 0) / 1000),
    metric('worker_ids', 'Worker IDs leased, by their thread where there are threads.', workerCounts),
    metric('thread_running', '1 while a thread is minting ahead, else 0.', running),
    metric('thread_restarts_total', 'Times that a thread was replaced.', restarts),
    metric('warnings_total', 'Warnings from the pool, by their code and reason.', [...warningCounts]),
  ].join('');
}

const byThread = (values: number[]): Samples => values.map((value, thread) => [`thread="${thread}"`, value]);

function metric(shortName: string, help: string, samples: number | Samples): string {
  const name = `flakepool_${shortName}`;
  const lines =
    typeof samples === 'number'
      ? `${name} ${samples}\n`
      : samples.map(([labels, value]) => `${name}{${labels}} ${value}\n`).join('');
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n${lines}`;
}
