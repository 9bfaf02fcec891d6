// How `decode` shows IDs. A table's widths come from the layout, so that no row has to wait for the others.
import { fieldOf } from '../../layout/decoder.js';
import type { Layout } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';
import { highWord, lowWord } from '../../layout/words.js';

interface Ids {
  count: number;
  ids: BigUint64Array;
  words: Uint32Array;
}

export interface RowFormat {
  header: string;
  rows(batch: Ids): Uint8Array;
}

/** The pieces of a row, in their order. */
interface Pieces {
  id(digits: string): string;
  time(iso: string, ms: number): string;
  field(name: string, value: number): string;
  end: string;
}

const idWidth = 20;
const timeWidth = 24;
const dayMs = 86_400_000;
const keptValues = 65_536;

export function tableRows(layout: Layout): RowFormat {
  const widthOf = (name: string) => 2 + Math.max(name.length, String(2 ** layout.bits[name] - 1).length);
  const names = plainFields(layout).map((name) => name.padStart(widthOf(name)));
  return {
    header: `${'id'.padEnd(idWidth)} ${'time (UTC)'.padEnd(timeWidth)}${names.join('')}\n`,
    rows: rowWriter(layout, {
      id: (digits) => digits.padEnd(idWidth + 1),
      time: (iso) => iso,
      field: (name, value) => String(value).padStart(widthOf(name)),
      end: '\n',
    }),
  };
}

export function jsonRows(layout: Layout): RowFormat {
  return {
    header: '',
    rows: rowWriter(layout, {
      id: (digits) => `{"id":"${digits}`,
      time: (iso, ms) => `","time":"${iso}","timestamp":${ms}`,
      field: (name, value) => `,"${name}":${value}`,
      end: '}\n',
    }),
  };
}

export function plainFields(layout: Layout): string[] {
  return Object.keys(layout.bits).filter((name) => name !== 'timestamp');
}

function rowWriter(layout: Layout, pieces: Pieces): RowFormat['rows'] {
  const tickField = fieldOf(layout, 'timestamp');
  const columns = plainFields(layout).map((name, index, { length }) => ({
    field: fieldOf(layout, name),
    textOf: remembering((value) => pieces.field(name, value) + (index === length - 1 ? pieces.end : '')),
  }));
  const dateOf = remembering((day) => isoOf(day * dayMs).slice(0, -'00:00:00.000Z'.length));
  const minuteOf = remembering((minute) => isoOf(minute * 60_000).slice(11, 17));
  const secondOf = remembering((ms) => isoOf(ms).slice(17));
  let lastTick = -1;
  let time = '';
  return ({ count, ids, words }) => {
    let rows = '';
    for (let index = 0; index < count; index++) {
      const high = words[2 * index + highWord];
      const low = words[2 * index + lowWord];
      const tick = tickField.read(high, low);
      if (tick !== lastTick) {
        const ms = layout.epoch + tick * layout.tickMs;
        const inDay = ms % dayMs;
        time = pieces.time(
          dateOf((ms - inDay) / dayMs) + minuteOf(Math.floor(inDay / 60_000)) + secondOf(inDay % 60_000),
          ms,
        );
        lastTick = tick;
      }
      rows += pieces.id(ids[index].toString()) + time;
      for (const { field, textOf } of columns) rows += textOf(field.read(high, low));
    }
    return Buffer.from(rows);
  };
}

/** Formatting costs more than decoding, and small numbers come again and again. */
function remembering(textOf: (value: number) => string): (value: number) => string {
  const known = new Array<string | undefined>(keptValues);
  return (value) => {
    if (value >= keptValues) return textOf(value);
    known[value] ??= textOf(value);
    return known[value];
  };
}
