// Keeps IDs in the order in which they came, and finds those that repeat. An ID costs 8 bytes, and one more while they
// are sorted, since that is done an eighth at a time. Its line costs 4 more, but only among lines with gaps.
import { InputError } from '../messages.js';
import type { IdBatch } from './batch.js';

const mostIds = 1_000_000_000;
export const mostListed = 1000;
const mostPlaces = 10;
const partBits = 3;

export interface FileLine {
  file: string;
  line: number;
}

export interface Duplicate {
  id: string;
  times: number;
  /** The first few. */
  places: FileLine[];
}

/** The IDs of one batch. */
interface Block {
  file: string;
  count: number;
  ids: BigUint64Array;
  words: Uint32Array;
  firstLine: number;
  /** Each ID's distance from `firstLine`. It is missing where that equals the ID's index. */
  lineOffsets: Uint32Array | undefined;
}

export class IdLog {
  /** Where an ID is first lower than the one before it. */
  firstDescent: FileLine | undefined;
  readonly #blocks: Block[] = [];
  #count = 0;
  #increasing = true;
  #last = -1n;

  add(batch: IdBatch, file: string): void {
    this.#count += batch.count;
    if (this.#count > mostIds) {
      throw new InputError(`There are more than ${mostIds} IDs, which is all that verify holds. Verify fewer at once.`);
    }
    if (batch.count === 0) return;
    this.#checkOrder(batch, file);
    this.#blocks.push(blockOf(batch, file));
  }

  /** How many IDs repeat an earlier one, how many different IDs those are, and the lowest of them. */
  duplicates(): { repeats: number; different: number; duplicates: Duplicate[] } {
    let repeats = 0;
    let different = 0;
    const lowest: bigint[] = [];
    for (const part of this.#increasing ? [] : this.#sortedParts()) {
      const differentBefore = different;
      for (let index = 1; index < part.length; index++) {
        if (part[index] !== part[index - 1]) continue;
        repeats++;
        if (index > 1 && part[index] === part[index - 2]) continue;
        if (different++ - differentBefore < mostListed) lowest.push(part[index]);
      }
    }
    const listed = [...BigUint64Array.from(lowest).sort().subarray(0, mostListed)];
    return { repeats, different, duplicates: listed.length > 0 ? this.#locate(listed) : [] };
  }

  #checkOrder({ count, ids, lines }: IdBatch, file: string): void {
    for (let index = 0; index < count && !this.firstDescent; index++) {
      if (index > 0 ? ids[index] > ids[index - 1] : ids[0] > this.#last) continue;
      this.#increasing = false;
      if (ids[index] < (ids[index - 1] ?? this.#last)) this.firstDescent = { file, line: lines[index] };
    }
    this.#last = ids[count - 1];
  }

  /** Equal IDs are in the same part. Each part is overwritten by the next. */
  *#sortedParts(): Generator<BigUint64Array> {
    const sizes = new Float64Array(1 << partBits);
    for (const { count, words } of this.#blocks) {
      for (let index = 0; index < count; index++) sizes[hashAt(words, index) >>> (32 - partBits)]++;
    }
    // One spare place, for the copy that `gather` makes of an ID that it then leaves out.
    const ids = new BigUint64Array(Math.max(...sizes) + 1);
    const into = new Uint32Array(ids.buffer);
    for (let part = 0; part < sizes.length; part++) {
      let size = 0;
      for (const block of this.#blocks) size = gather(block, part, into, size);
      yield ids.subarray(0, size).sort();
    }
  }

  #locate(ids: bigint[]): Duplicate[] {
    const found = new Map(ids.map((id): [bigint, Duplicate] => [id, { id: String(id), times: 0, places: [] }]));
    // Spares most IDs the making of a bigint.
    const mayBeListed = new Uint8Array(1 << 20);
    const listedWords = new Uint32Array(BigUint64Array.from(ids).buffer);
    for (let index = 0; index < ids.length; index++) mayBeListed[hashAt(listedWords, index) >>> 12] = 1;
    for (const block of this.#blocks) {
      for (let index = 0; index < block.count; index++) {
        const duplicate = mayBeListed[hashAt(block.words, index) >>> 12] && found.get(block.ids[index]);
        if (duplicate && duplicate.times++ < mostPlaces)
          duplicate.places.push({ file: block.file, line: block.firstLine + (block.lineOffsets?.[index] ?? index) });
      }
    }
    return [...found.values()];
  }
}

function blockOf(batch: IdBatch, file: string): Block {
  const { count, lines } = batch;
  const ids = batch.ids.slice(0, count);
  const [firstLine] = lines;
  const block: Block = { file, count, ids, words: new Uint32Array(ids.buffer), firstLine, lineOffsets: undefined };
  if (lines[count - 1] - firstLine === count - 1) return block;
  block.lineOffsets = new Uint32Array(count);
  for (let index = 0; index < count; index++) block.lineOffsets[index] = lines[index] - firstLine;
  return block;
}

function hashAt(words: Uint32Array, index: number): number {
  return Math.imul(Math.imul(words[2 * index], 0x85ebca6b) ^ words[2 * index + 1], 0x9e3779b1);
}

function gather({ count, words }: Block, part: number, into: Uint32Array, size: number): number {
  // Copying every ID is quicker than a branch that cannot be predicted.
  for (let index = 0; index < count; index++) {
    into[2 * size] = words[2 * index];
    into[2 * size + 1] = words[2 * index + 1];
    size += Number(hashAt(words, index) >>> (32 - partBits) === part);
  }
  return size;
}
