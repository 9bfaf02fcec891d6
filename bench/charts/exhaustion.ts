// Each policy pays for overload in its own coin: delay, refusals, or timestamps from the future.
import type { ExhaustionRow } from '../suites/exhaustion.js';
import { legendEntry, linearAxis, logAxis, panel } from './panel.js';
import { chart, chartWidth, colours } from './svg.js';

const policyLines = {
  wait: { colour: colours.blue, radius: 6.5 },
  borrow: { colour: colours.orange, radius: 4, dashes: '7 4' },
  throw: { colour: colours.green, radius: 1.5, dashes: '2 3' },
};

const measures = [
  { name: 'p99 latency, ms (log)', axisOf: logAxis, of: (row: ExhaustionRow) => row.latencyMs?.p99 ?? null },
  { name: 'refused, %', axisOf: linearAxis, of: (row: ExhaustionRow) => 100 * row.refused },
  { name: 'lead over the clock, ms', axisOf: linearAxis, of: (row: ExhaustionRow) => row.check?.leadMs ?? null },
];

const minters = { pool: 'Pool', generator: 'Generator' };
const [width, height, top] = [chartWidth / measures.length, 210, 84];

export function exhaustionChart(rows: readonly ExhaustionRow[]): string {
  const cases = [...new Set(rows.map(({ load }) => `${load}×`))];
  const panels = Object.entries(minters).flatMap(([minter, minterName], down) =>
    measures.flatMap(({ name, axisOf, of }, across) =>
      panel({
        x: across * width,
        y: top + down * (height + 14),
        width,
        height,
        title: `${minterName}: ${name}`,
        cases,
        axis: axisOf(rows.flatMap((row) => of(row) ?? [])),
        label: (tick) => tick.toLocaleString('en-US'),
        lines: Object.entries(policyLines).map(([policy, line]) => ({
          ...line,
          values: rows.filter((row) => row.minter === minter && row.policy === policy).map(of),
        })),
      }),
    ),
  );
  const legend = Object.entries(policyLines).flatMap(([policy, line], index) =>
    legendEntry(130 * index, 68, policy, line),
  );
  const subtitle = 'The load offered to one worker ID, as a multiple of its ceiling.';
  return chart('When the sequence runs out', subtitle, top + 2 * height + 22, [...legend, ...panels]);
}
