// How `decode` shows IDs. A table's widths come from the layout, so that no row has to wait for the others.
// Rows are written straight into bytes, since joining strings and encoding them costs several times as much.
import { digitCountOf, writeDecimalId, writeDigits, writeNumber } from '../../layout/decimal-bytes.js';
import { fieldOf } from '../../layout/decoder.js';
import { headingOf } from '../../layout/geometry.js';
import type { Layout } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';
import { highWord, lowWord } from '../../layout/words.js';
import type { IdBatch } from '../ids/batch.js';
import { type Label, labelOf, writeLabel } from './label.js';

export interface RowFormat {
  header: string;
  /** The bytes are overwritten by the next call. */
  rows(batch: IdBatch): Uint8Array;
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
    rows: rowWriter(layout, (view, start, high, low, ms) => {
      let at = writeTime(view, padTo(view, writeDecimalId(view, start, high, low), start + idWidth + 1), ms);
      for (const { field, width } of columns) {
        const value = field.read(high, low);
        at = writeNumber(view, padTo(view, at, at + width - digitCountOf(value)), value);
      }
      return writeByte(view, at, 0x0a);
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
    rows: rowWriter(layout, (view, start, high, low, ms) => {
      let at = writeDecimalId(view, writeLabel(view, start, id), high, low);
      at = writeTime(view, writeLabel(view, at, time), ms);
      at = writeNumber(view, writeLabel(view, at, timestamp), ms);
      for (const { key, field } of columns) at = writeNumber(view, writeLabel(view, at, key), field.read(high, low));
      return writeLabel(view, at, end);
    }),
  };
}

export function plainFields(layout: Layout): string[] {
  return Object.keys(layout.bits).filter((name) => name !== 'timestamp');
}

/** Like each of the writers here, `row` gives the offset after what it wrote. */
function rowWriter(layout: Layout, row: (view: DataView, at: number, high: number, low: number, ms: number) => number) {
  const { epoch, tickMs } = layout;
  const tickField = fieldOf(layout, 'timestamp');
  // Ample for the ID and the time, and for each field's name and value.
  const rowBytes = Object.keys(layout.bits).reduce(
    (sum, name) => sum + Buffer.byteLength(headingOf(name, layout)) + 24,
    96,
  );
  let view = new DataView(new ArrayBuffer(0));
  return ({ count, words }: IdBatch) => {
    if (count * rowBytes > view.byteLength) view = new DataView(new ArrayBuffer(count * rowBytes));
    let at = 0;
    for (let index = 0; index < count; index++) {
      const high = words[2 * index + highWord];
      const low = words[2 * index + lowWord];
      at = row(view, at, high, low, epoch + tickField.read(high, low) * tickMs);
    }
    return new Uint8Array(view.buffer, 0, at);
  };
}

function writeByte(view: DataView, at: number, byte: number): number {
  view.setUint8(at, byte);
  return at + 1;
}

function padTo(view: DataView, start: number, end: number): number {
  for (let at = start; at < end; at++) view.setUint8(at, 0x20);
  return end;
}

const dayMs = 86_400_000;
const keptDays = 65_536;
const dates = new Map<number, Label>();

/** As `toISOString` writes it. */
function writeTime(view: DataView, start: number, ms: number): number {
  const day = Math.floor(ms / dayMs);
  const inDay = (ms - day * dayMs) | 0;
  let at = writeLabel(view, start, dates.get(day) ?? dateOf(day));
  at = writeByte(view, writeDigits(view, at, (inDay / 3_600_000) | 0, 2), 0x3a);
  at = writeByte(view, writeDigits(view, at, ((inDay / 60_000) | 0) % 60, 2), 0x3a);
  at = writeByte(view, writeDigits(view, at, ((inDay / 1000) | 0) % 60, 2), 0x2e);
  return writeByte(view, writeDigits(view, at, inDay % 1000, 3), 0x5a);
}

function dateOf(day: number): Label {
  const date = labelOf(isoOf(day * dayMs).slice(0, -'00:00:00.000Z'.length));
  if (dates.size < keptDays) dates.set(day, date);
  return date;
}
