// The public ways to read IDs, and the checks on their arguments.
import type { Readable } from 'node:stream';
import { type CallOptions, signalIn } from '../../abort.js';
import { checkChoice, checkInteger, invalidOption } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { type StreamFormat, streamFormats } from '../../layout/bytes.js';
import { DecimalWriter } from '../../layout/decimal-strings.js';
import { formatId, type IdFormat, idFormats } from '../../layout/text.js';
import type { IdArray } from '../../sequence/options.js';
import type { IdRun } from '../../sequence/runs.js';
import { blockingCalls } from './blocking-calls.js';
import { CallQueue } from './call-queue.js';
import { openStream } from './stream.js';
import type { Supply } from './supply.js';

export interface TextOptions extends CallOptions {
  /** Default: `'decimal'`. */
  format?: IdFormat;
}

export interface BatchOptions extends CallOptions {
  /** How many IDs in all. Default: no end. */
  count?: number;
}

export interface StreamOptions extends BatchOptions {
  /** Text comes one ID a line; `uint64le` and `uint64be` are packed. Default: `'decimal'`. */
  format?: StreamFormat;
}

/** Hands out unique, increasing, fresh IDs. Its methods work detached. */
export interface IdReader {
  /** Blocks only while there are none to be had. */
  next(): bigint;
  /** `next()` as decimal text. */
  nextString(): string;
  /** Fills and returns the caller's array. Blocks only while there are no IDs to be had. */
  fill<Ids extends IdArray>(array: Ids): Ids;
  /** One ID. While there is none, it yields to the event loop. */
  nextAsync(options?: CallOptions): Promise<bigint>;
  /** Up to 250 million IDs. It yields to the event loop as it works and waits. */
  take(count: number, options?: CallOptions): Promise<BigUint64Array>;
  /** Up to 250 million IDs as increasing runs, of which no two adjoin. They are never written out one by one. */
  takeRuns(count: number, options?: CallOptions): Promise<IdRun[]>;
  /** Up to 5 million IDs as text. */
  takeStrings(count: number, options?: TextOptions): Promise<string[]>;
  /** Arrays of `size` IDs, each drawn only when it is asked for. The last may be shorter. */
  batches(size: number, options?: BatchOptions): AsyncIterableIterator<BigUint64Array>;
  /** IDs as bytes, drawn as fast as they are consumed. */
  stream(options?: StreamOptions): Readable;
}

const largestTake = 250_000_000;
const largestStringTake = 5_000_000;
const stringsPerStep = 4096;
const smallestUnzeroed = 1024;

const decimals = new DecimalWriter();

/** V8 compiles this inline, which it cannot do with `Promise.resolve`. */
const resolved = async <Value>(value: Value) => value;

export function createReader(supply: Supply): IdReader {
  const { cache } = supply;
  const queue = new CallQueue(supply);

  // These two are not async functions, whose frames would cost as much as the rest of a call that the cache serves.
  function nextAsync(options?: CallOptions): Promise<bigint> {
    const quick = options === undefined && queue.isQuick() && supply.hasSingle();
    return quick ? resolved(cache.takeSingle()) : nextInTurn(options);
  }

  function take(count: number, options?: CallOptions): Promise<BigUint64Array> {
    const quick = options === undefined && Number.isInteger(count) && queue.isQuick() && supply.hasBatch(count);
    return quick ? resolved(cache.takeBatch(count)) : takeInTurn(count, options);
  }

  async function nextInTurn(options: CallOptions | undefined): Promise<bigint> {
    signalIn('nextAsync', options)?.throwIfAborted();
    return queue.nextAtOnce() ?? (await takeInTurn(1, options))[0];
  }

  async function takeInTurn(count: number, options: CallOptions | undefined): Promise<BigUint64Array> {
    checkCount('The count for take', count, largestTake);
    const signal = signalIn('take', options);
    const ids = allocate(count);
    const filling = queue.fill(ids, count, signal);
    if (filling) await filling;
    return ids;
  }

  async function takeRuns(count: number, options?: CallOptions): Promise<IdRun[]> {
    checkCount('The count for takeRuns', count, largestTake, 'call it again');
    const runs: IdRun[] = [];
    await queue.fill(runs, count, signalIn('takeRuns', options));
    return runs;
  }

  async function takeStrings(count: number, options?: TextOptions): Promise<string[]> {
    checkCount('The count for takeStrings', count, largestStringTake);
    const signal = signalIn('takeStrings', options, ['format', 'signal']);
    const format = options?.format === undefined ? 'decimal' : checkChoice('format', options.format, idFormats);
    const texts = new Array<string>(count);
    let done = 0;
    do {
      const ids = allocate(Math.min(count - done, stringsPerStep));
      await queue.fill(ids, ids.length, signal);
      writeTexts(ids, format, texts, done);
      done += ids.length;
    } while (done < count);
    return texts;
  }

  function batches(size: number, options: BatchOptions = {}): AsyncIterableIterator<BigUint64Array> {
    checkInteger('The size for batches', size, 1, largestTake);
    const signal = signalIn('batches', options, ['count', 'signal']);
    return drawBatches(size, countIn(options), signal);
  }

  async function* drawBatches(size: number, count: number, signal: AbortSignal | undefined) {
    for (let left = count; left > 0; left -= size) yield await take(Math.min(size, left), { signal });
  }

  function stream(options: StreamOptions = {}): Readable {
    const signal = signalIn('stream', options, ['count', 'format', 'signal']);
    const { format = 'decimal' } = options;
    return openStream(queue, countIn(options), checkChoice('format', format, streamFormats), signal);
  }

  return { ...blockingCalls(supply), nextAsync, take, takeRuns, takeStrings, batches, stream };
}

/** Apart from `takeStrings`, as V8 compiles a loop in an async function less well. */
function writeTexts(ids: BigUint64Array, format: IdFormat, texts: string[], offset: number): void {
  if (format === 'decimal') decimals.writeAll(ids, texts, offset);
  else for (let index = 0; index < ids.length; index++) texts[offset + index] = formatId(ids[index], format);
}

function checkCount(name: string, count: unknown, most: number, wayToMore = 'use batches() or stream()'): void {
  const advice = typeof count === 'number' && count > most ? `For more, ${wayToMore}.` : '';
  checkInteger(name, count, 0, most, advice);
}

function countIn({ count }: BatchOptions): number {
  if (count === undefined) return Number.POSITIVE_INFINITY;
  return checkInteger('count', count, 0, Number.MAX_SAFE_INTEGER, 'Leave it out for no end.');
}

function allocate(count: number): BigUint64Array {
  try {
    // Every element is about to be written, and zeroing them first would take as long again.
    return count < smallestUnzeroed
      ? new BigUint64Array(count)
      : new BigUint64Array(Buffer.allocUnsafeSlow(8 * count).buffer);
  } catch (error) {
    throw invalidOption(`There is no memory for ${count} IDs (${messageOf(error)}). Ask for fewer at a time.`);
  }
}
