// How the rate and the cost of starting move with each setting, one at a time.
import { scalingChart } from '../charts/scaling.js';
import type { Lab } from '../lab.js';
import { measureEach, type Row } from '../rate/rows.js';
import { defaultBatchSize } from '../rate/source.js';
import type { PoolSubject } from '../rate/subject.js';
import { rateColumns } from '../report/columns.js';
import { megabytes, ms, whole } from '../report/format.js';
import { tableOf } from '../report/table.js';
import { measureStart } from '../starts.js';
import type { Suite } from './suite.js';

type Setting = 'workerIds' | 'threads' | 'readers' | 'batchSize';

export interface Sweep {
  setting: Setting;
  label: string;
  rows: (Row & { value: number })[];
}

/** With every worker ID the ceiling is out of reach, so the other settings show. */
const base: PoolSubject = { kind: 'pool', workerIds: 1024, call: 'fill' };
const baseValues: Partial<Record<Setting, number>> = { threads: 2, batchSize: defaultBatchSize };

const startOptions = [
  { workerIds: 1, threads: 1 },
  { workerIds: 32, threads: 2 },
  { workerIds: 1024, threads: 2 },
  { workerIds: 32, threads: 4 },
];

export const scaling: Suite = {
  name: 'scaling',
  about: 'worker IDs, threads, readers and batch size; start time and memory',
  async run(lab) {
    const sweeps = [
      await sweep(lab, 'workerIds', 'worker IDs', [1, 4, 32, 128, 256, 1024]),
      await sweep(lab, 'threads', 'threads', [1, 2, 4]),
      await sweep(lab, 'readers', 'attached readers', [1, 2, 4]),
      await sweep(lab, 'batchSize', 'batch size', [16, 256, 4096, defaultBatchSize, 1_048_576]),
    ];
    const starts = [];
    for (const options of lab.cases(startOptions)) starts.push({ ...options, ...(await measureStart(lab, options)) });

    const note =
      `Unless a table varies it: ${whole(base.workerIds)} worker IDs, ${baseValues.threads} threads, batches of ` +
      `${whole(defaultBatchSize)}, read on the pool's own thread.`;
    const tables = sweeps.map(({ label, rows }, index) =>
      tableOf(
        `fill() by ${label}`,
        rows,
        [[label, ({ value }) => whole(value)], ...rateColumns],
        index ? undefined : note,
      ),
    );
    const startTable = tableOf('Start time and memory', starts, [
      ['worker IDs', ({ workerIds }) => whole(workerIds)],
      ['threads', ({ threads }) => whole(threads)],
      ['import', ({ importMs }) => ms(importMs)],
      ['to the first ID', ({ startMs }) => ms(startMs)],
      ['whole process', ({ bytes }) => megabytes(bytes)],
      ['added by flakepool', ({ bytes, bareBytes }) => megabytes(bytes - bareBytes)],
    ]);
    return { data: { sweeps, starts }, tables: [...tables, startTable], chart: scalingChart(sweeps) };
  },
};

async function sweep(lab: Lab, setting: Setting, label: string, allValues: readonly number[]): Promise<Sweep> {
  const values = lab.cases(allValues);
  const subjects = values.map((value) => (value === baseValues[setting] ? base : { ...base, [setting]: value }));
  const rows = await measureEach(lab, subjects);
  return { setting, label, rows: rows.map((row, index) => ({ value: values[index], ...row })) };
}
