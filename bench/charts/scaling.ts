import { whole } from '../report/format.js';
import type { Sweep } from '../suites/scaling.js';
import { legendEntry, linearAxis, logAxis, panel } from './panel.js';
import { chart, chartWidth, colours } from './svg.js';

const [width, height, top] = [chartWidth / 2, 220, 84];
const rateLine = { colour: colours.blue, radius: 2.5 };
const ceilingLine = { colour: colours.ink, dashes: '5 4', radius: 0 };

export function scalingChart(sweeps: readonly Sweep[]): string {
  const sharedAxis = linearAxis(sweeps.flatMap(({ rows }) => rows.map(({ rate }) => rate / 1e6)));
  const panels = sweeps.flatMap(({ setting, label, rows }, index) => {
    const rates = rows.map(({ rate }) => rate / 1e6);
    const ceilings = setting === 'workerIds' ? rows.map(({ ceiling }) => Number(ceiling) / 1e6) : [];
    return panel({
      x: (index % 2) * width,
      y: top + Math.floor(index / 2) * (height + 14),
      width,
      height,
      title: `By ${label}${ceilings.length > 0 ? ' (log scale)' : ''}`,
      cases: rows.map(({ value }) => whole(value)),
      axis: ceilings.length > 0 ? logAxis([...rates, ...ceilings]) : sharedAxis,
      label: whole,
      lines: [
        { ...ceilingLine, values: ceilings },
        { ...rateLine, values: rates },
      ],
    });
  });
  const legend = [...legendEntry(0, 68, 'measured', rateLine), ...legendEntry(150, 68, 'ceiling', ceilingLine)];
  const subtitle = 'Millions of IDs a second from fill(). All but the first panel hold 1,024 worker IDs.';
  return chart('Scaling', subtitle, top + 2 * height + 22, [...legend, ...panels]);
}
