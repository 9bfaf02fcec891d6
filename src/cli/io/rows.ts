// How `decode` shows an ID. A table's widths come from the layout, so that no row has to wait for the others.
import type { Fields, Layout } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';

export interface RowFormat {
  header: string;
  row(id: bigint, fields: Fields): string;
}

const idWidth = 20;
const timeWidth = 24;

export function tableRows(layout: Layout): RowFormat {
  const columns = plainFields(layout).map((name) => ({
    name,
    width: 2 + Math.max(name.length, String(2 ** layout.bits[name] - 1).length),
  }));
  const timeOf = timeFormatter();
  const names = columns.map(({ name, width }) => name.padStart(width)).join('');
  return {
    header: `${'id'.padEnd(idWidth)} ${'time (UTC)'.padEnd(timeWidth)}${names}\n`,
    row(id, fields) {
      let row = `${id.toString().padEnd(idWidth)} ${timeOf(fields.timestamp)}`;
      for (const { name, width } of columns) row += String(fields[name]).padStart(width);
      return `${row}\n`;
    },
  };
}

export function jsonRows(layout: Layout): RowFormat {
  const columns = ['timestamp', ...plainFields(layout)].map((name) => ({ name, key: `,${JSON.stringify(name)}:` }));
  const timeOf = timeFormatter();
  return {
    header: '',
    row(id, fields) {
      let row = `{"id":"${id}","time":"${timeOf(fields.timestamp)}"`;
      for (const { name, key } of columns) row += key + fields[name];
      return `${row}}\n`;
    },
  };
}

function plainFields(layout: Layout): string[] {
  return Object.keys(layout.bits).filter((name) => name !== 'timestamp');
}

/** Formatting a date costs more than decoding an ID, and neighbouring IDs tend to share their second. */
function timeFormatter(): (ms: number) => string {
  let lastSecond = Number.NaN;
  let upToSecond = '';
  return (ms) => {
    const second = Math.floor(ms / 1000);
    if (second !== lastSecond) upToSecond = isoOf(ms).slice(0, -'000Z'.length);
    lastSecond = second;
    return `${upToSecond}${String(ms % 1000).padStart(3, '0')}Z`;
  };
}
