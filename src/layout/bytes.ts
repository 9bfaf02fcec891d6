// Turns batches of IDs into bytes. Formatting each ID alone is far slower than minting it, so this leans on runs:
// consecutive IDs differ only in their last few digits. A run's first line is formatted the slow way and copied over
// the whole run, and then each line's tail, its last four digits, is replaced in one store from a table.
import { alphabets, formatId, type IdFormat, idFormats } from './text.js';
import { littleEndian } from './words.js';

export const streamFormats = [...idFormats, 'uint64le', 'uint64be'] as const;
export type StreamFormat = (typeof streamFormats)[number];

const idBytes = 8;
const tables: Partial<Record<IdFormat, Int32Array>> = {};
/** An entry of a table is the last four characters of a text, as the little-endian word that holds them. */
const tailBytes = 4;
// How many of those vary within a table, chosen so that the table stays in the processor's cache. The rest are 0.
const tableDigits: Record<IdFormat, number> = { decimal: 4, hex: 3, base32: 2, base62: 2 };

/** The digits of every small value, so that one store writes them all. For `decimal`: 0000 to 9999. */
export function buildDigitTable(format: IdFormat): Int32Array {
  const { digits } = alphabets[format];
  const table = new Int32Array(digits.length ** tableDigits[format]);
  for (let value = 0; value < table.length; value++) {
    for (let digit = 0, rest = value; digit < tableDigits[format]; digit++, rest = Math.floor(rest / digits.length)) {
      table[value] |= digits.charCodeAt(rest % digits.length) << (8 * (tailBytes - 1 - digit));
    }
  }
  return table;
}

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
  into: Buffer = Buffer.alloc(encodingRoom(ids.length, format)),
): Buffer {
  if (format !== 'uint64le' && format !== 'uint64be') return into.subarray(0, writeLines(ids, format, into));
  into.set(new Uint8Array(ids.buffer, ids.byteOffset, ids.byteLength));
  const packed = into.subarray(0, ids.byteLength);
  return littleEndian === (format === 'uint64le') ? packed : packed.swap64();
}

/** Gives the number of bytes written. */
function writeLines(ids: BigUint64Array, format: IdFormat, bytes: Buffer): number {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  // Looked up here: behind a function of its own, the loop below compiles to code that is a quarter slower on Node 20.
  tables[format] ??= buildDigitTable(format);
  const table = tables[format];
  const tableSize = BigInt(table.length);
  let at = 0;
  for (let index = 0; index < ids.length; ) {
    const text = formatId(ids[index], format);
    const lineBytes = text.length + 1;
    const place = Number(ids[index] % tableSize);
    const most = text.length < tailBytes ? 1 : Math.min(ids.length - index, table.length - place);
    const lines = runLengthAt(ids, index, most);
    bytes.fill(`${text}\n`, at, at + lines * lineBytes, 'latin1');
    if (lines > 1) writeTails(view, at + text.length - tailBytes, lineBytes, table, place | 0, (place + lines) | 0);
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
