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

const idWidth = 20;
const timeWidth = 24;

/** The bytes of `rows` are overwritten by its next call. */
export function rowFormatOf(layout: Layout, asJson: boolean): { header: string; rows(batch: IdBatch): Uint8Array } {
  const { epoch, tickMs, bits } = layout;
  const names = Object.keys(bits).filter((name) => name !== 'timestamp');
  const columns = names.map((name) => {
    const heading = headingOf(name, layout);
    const width = 2 + Math.max(heading.length, String(2 ** bits[name] - 1).length);
    return { heading, width, key: labelOf(`,"${heading}":`), field: fieldOf(layout, name) };
  });
  const texts = asJson ? ['{"id":"', '","time":"', '","timestamp":', '}\n'] : ['', ' ', '', '\n'];
  const [id, time, timestamp, end] = texts.map(labelOf);
  const tickField = fieldOf(layout, 'timestamp');
  // Ample for the ID and the time, and for each field's name and value.
  const rowBytes = columns.reduce((sum, { heading }) => sum + Buffer.byteLength(heading) + 24, 128);
  let output = new DataView(new ArrayBuffer(0));

  function rows({ count, words }: IdBatch): Uint8Array {
    if (count * rowBytes > output.byteLength) output = new DataView(new ArrayBuffer(count * rowBytes));
    const view = output;
    let at = 0;
    for (let index = 0; index < count; index++) {
      const high = words[2 * index + highWord];
      const low = words[2 * index + lowWord];
      const ms = epoch + tickField.read(high, low) * tickMs;
      const idEnd = writeDecimalId(view, writeLabel(view, at, id), high, low);
      at = asJson ? idEnd : padTo(view, idEnd, at + idWidth);
      at = writeTime(view, writeLabel(view, at, time), ms);
      if (asJson) at = writeNumber(view, writeLabel(view, at, timestamp), ms);
      for (const { key, field, width } of columns) {
        const value = field.read(high, low);
        at = asJson ? writeLabel(view, at, key) : padTo(view, at, at + width - digitCountOf(value));
        at = writeNumber(view, at, value);
      }
      at = writeLabel(view, at, end);
    }
    return new Uint8Array(view.buffer, 0, at);
  }

  const headings = columns.map(({ heading, width }) => heading.padStart(width)).join('');
  return { header: asJson ? '' : `${'id'.padEnd(idWidth)} ${'time (UTC)'.padEnd(timeWidth)}${headings}\n`, rows };
}

/** Like each of the writers here, this gives the offset after what it wrote. */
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
