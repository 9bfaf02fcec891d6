import type { Lab } from './lab.js';
import type { Start, StartSpec } from './probes/start.js';
import { median } from './statistics.js';

/** Each figure is the median of three processes. */
export async function measureStart(lab: Lab, options: Omit<StartSpec, 'useMs'>): Promise<Start> {
  const starts: Start[] = [];
  for (const _round of lab.cases([1, 2, 3]))
    starts.push(await lab.probe('start', { ...options, useMs: lab.scaled(60) }));
  const middle = (key: keyof Start) => median(starts.map((start) => start[key]));
  return {
    importMs: middle('importMs'),
    startMs: middle('startMs'),
    bareBytes: middle('bareBytes'),
    bytes: middle('bytes'),
  };
}
