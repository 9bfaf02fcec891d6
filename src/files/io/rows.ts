// How `decode` shows IDs. A table's widths come from the layout, so that no row has to wait for the others.
import { digitCountOf } from '../../layout/decimal-bytes.js';
import { fieldOf } from '../../layout/decoder.js';
import { headingOf } from '../../layout/heading.js';
import type { Layout } from '../../layout/index.js';
import { highWord, lowWord } from '../../layout/words.js';
import { ByteWriter, labelOf } from './byte-writer.js';

interface Ids {
  count: number;
  words: Uint32Array;
}

export interface RowFormat {
  header: string;
  /** The bytes are overwritten by the next call. */
  rows(batch: Ids): Uint8Array;
}

const idWidth = 20;
const timeWidth = 24;

export function tableRows(layout: Layout): RowFormat {
  const columns = plainFields(layout).map((name) => ({
    name: headingOf(name, layout),
    field: fieldOf(layout, name),
    width: 2 + Math.max(headingOf(name, layout).length, String(2 ** layout.bits[name] - 1).length),
  }));
  const names = columns.map(({ name, width }) => name.padStart(width)).join('');
  return {
    header: `${'id'.padEnd(idWidth)} ${'time (UTC)'.padEnd(timeWidth)}${names}\n`,
    rows: rowWriter(layout, (out, high, low, ms) => {
      out.spaces(idWidth + 1 - out.id(high, low));
      out.time(ms);
      for (const { field, width } of columns) {
        const value = field.read(high, low);
        out.spaces(width - digitCountOf(value));
        out.number(value);
      }
      out.label(lineEnd);
    }),
  };
}

export function jsonRows(layout: Layout): RowFormat {
  const columns = plainFields(layout).map((name) => ({
    key: labelOf(`,"${headingOf(name, layout)}":`),
    field: fieldOf(layout, name),
  }));
  const [id, time, timestamp, end] = ['{"id":"', '","time":"', '","timestamp":', '}\n'].map(labelOf);
  return {
    header: '',
    rows: rowWriter(layout, (out, high, low, ms) => {
      out.label(id);
      out.id(high, low);
      out.label(time);
      out.time(ms);
      out.label(timestamp);
      out.number(ms);
      for (const { key, field } of columns) {
        out.label(key);
        out.number(field.read(high, low));
      }
      out.label(end);
    }),
  };
}

export function plainFields(layout: Layout): string[] {
  return Object.keys(layout.bits).filter((name) => name !== 'timestamp');
}

const lineEnd = labelOf('\n');

function rowWriter(layout: Layout, row: (out: ByteWriter, high: number, low: number, ms: number) => void) {
  const { epoch, tickMs } = layout;
  const tickField = fieldOf(layout, 'timestamp');
  // Ample for the ID and the time, and for each field's name and value.
  const rowBytes = Object.keys(layout.bits).reduce(
    (sum, name) => sum + Buffer.byteLength(headingOf(name, layout)) + 24,
    96,
  );
  const out = new ByteWriter();
  return ({ count, words }: Ids) => {
    out.restart(count * rowBytes);
    for (let index = 0; index < count; index++) {
      const high = words[2 * index + highWord];
      const low = words[2 * index + lowWord];
      row(out, high, low, epoch + tickField.read(high, low) * tickMs);
    }
    return out.written();
  };
}
