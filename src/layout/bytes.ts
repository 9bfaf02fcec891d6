// Turns batches of IDs into bytes. Formatting each ID alone is far slower than minting it, so this leans on runs:
// consecutive IDs differ only in their last few digits. A run's first line is formatted the slow way and copied over
// the whole run, and then each line's tail, its last four digits, is replaced in one store from a table.
import { buildDigitTable, tailBytes } from './digit-table.js';
import { alphabets, formatId, type IdFormat, idFormats } from './text.js';
import { littleEndian, wordViewOf } from './words.js';

export const streamFormats = [...idFormats, 'uint64le', 'uint64be'] as const;
export type StreamFormat = (typeof streamFormats)[number];

const newline = 0x0a;
const idBytes = 8;
const tables: Partial<Record<IdFormat, Int32Array>> = {};

/** The size of buffer that `encodeIncreasingIds` needs for `count` IDs. */
export function encodingRoom(count: number, format: StreamFormat): number {
  return count * (format === 'uint64le' || format === 'uint64be' ? idBytes : alphabets[format].width + 1);
}

/**
 * One ID a line, or packed. It is for what one reader has handed out: IDs that do not increase come out wrong.
 * The result is fresh, or a view of `into`, which must hold `encodingRoom` bytes.
 */
export function encodeIncreasingIds(
  ids: BigUint64Array,
  format: StreamFormat,
  into: Uint8Array = new Uint8Array(encodingRoom(ids.length, format)),
): Uint8Array {
  const view = new DataView(into.buffer, into.byteOffset, into.length);
  if (format !== 'uint64le' && format !== 'uint64be') {
    return into.subarray(0, writeLines(ids, format, into, view));
  }
  if (littleEndian === (format === 'uint64le')) {
    into.set(new Uint8Array(ids.buffer, ids.byteOffset, ids.byteLength));
  } else {
    writeSwapped(wordViewOf(ids), view);
  }
  return into.subarray(0, ids.byteLength);
}

function writeSwapped(words: Int32Array, view: DataView): void {
  const order = !littleEndian;
  for (let word = 0; word < words.length; word += 2) {
    view.setInt32(word << 2, words[word + 1], order);
    view.setInt32((word << 2) + 4, words[word], order);
  }
}

/** Gives the number of bytes written. */
function writeLines(ids: BigUint64Array, format: IdFormat, bytes: Uint8Array, view: DataView): number {
  // Looked up here: behind a function of its own, the loop below compiles to code that is a quarter slower on Node 20.
  tables[format] ??= buildDigitTable(format);
  const table = tables[format];
  const tableSize = BigInt(table.length);
  let at = 0;
  for (let index = 0; index < ids.length; ) {
    const text = formatId(ids[index], format);
    const lineBytes = text.length + 1;
    for (let digit = 0; digit < text.length; digit++) view.setUint8(at + digit, text.charCodeAt(digit));
    view.setUint8(at + text.length, newline);
    const place = Number(ids[index] % tableSize);
    const most = text.length < tailBytes ? 1 : Math.min(ids.length - index, table.length - place);
    const lines = runLengthAt(ids, index, most);
    if (lines > 1) {
      repeat(bytes, at, lineBytes, lines * lineBytes);
      writeTails(view, at + text.length - tailBytes, lineBytes, table, place | 0, (place + lines) | 0);
    }
    index += lines;
    at += lines * lineBytes;
  }
  return at;
}

/** How many IDs from `index` on are consecutive, up to `most`. They increase, so the two ends of a stretch tell. */
function runLengthAt(ids: BigUint64Array, index: number, most: number): number {
  const first = ids[index];
  let known = 1;
  for (let tooMany = most + 1, tried = most; known + 1 < tooMany; tried = (known + tooMany) >>> 1) {
    if (ids[index + tried - 1] - first === BigInt(tried - 1)) known = tried;
    else tooMany = tried;
  }
  return known;
}

/** Repeats the `filled` bytes at `start` until there are `total`, doubling them each time. */
function repeat(bytes: Uint8Array, start: number, filled: number, total: number): void {
  for (; filled < total; filled *= 2) {
    bytes.copyWithin(start + filled, start, start + Math.min(filled, total - filled));
  }
}

function writeTails(view: DataView, at: number, lineBytes: number, table: Int32Array, from: number, to: number): void {
  const fixedDigits = view.getInt32(at, true) - table[from];
  let place = from;
  // Four at a time, with `| 0`, the compiled loop spends less on its checks than on its stores.
  for (; place + 4 <= to; place += 4, at = (at + 4 * lineBytes) | 0) {
    view.setInt32(at, fixedDigits | table[place], true);
    view.setInt32((at + lineBytes) | 0, fixedDigits | table[place + 1], true);
    view.setInt32((at + 2 * lineBytes) | 0, fixedDigits | table[place + 2], true);
    view.setInt32((at + 3 * lineBytes) | 0, fixedDigits | table[place + 3], true);
  }
  for (; place < to; place++, at += lineBytes) view.setInt32(at, fixedDigits | table[place], true);
}
