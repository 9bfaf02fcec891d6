// The sources that several suites race: flakepool's calls, and the bare operations that they are held against.
import { createGenerator, createPool, formatId, hostLease, type IdPool, layouts } from 'flakepool';
import { ceilingOf, epoch } from '../check.js';
import {
  awaitedBatches,
  awaitedSingles,
  awaitedStrings,
  batches,
  type Opened,
  perBatch,
  type Source,
  singles,
  sink,
  strings,
} from './source.js';

export interface PoolCall {
  call: keyof typeof calls;
  workerIds: number;
  threads?: number;
  maxAgeMs?: number;
  size?: number;
}

const calls = {
  next: (pool: IdPool) => singles(pool.next),
  nextAsync: (pool: IdPool) => awaitedSingles(pool.nextAsync),
  nextString: (pool: IdPool) => strings(pool.nextString),
  fill: (pool: IdPool, size: number) => batches(pool.fill, size),
  take: (pool: IdPool, size: number) => awaitedBatches(pool.take, size),
  takeStrings: (pool: IdPool, size: number) => awaitedStrings(pool.takeStrings, size),
};

/** Of the size of real IDs, since a bigint's cost depends on it. */
function plausibleIds(count: number, Memory: new (bytes: number) => ArrayBufferLike = ArrayBuffer): BigUint64Array {
  const ids = new BigUint64Array(new Memory(8 * count));
  const first = BigInt(Date.now() - epoch) << 22n;
  for (let index = 0; index < count; index++) ids[index] = first + BigInt(index);
  return ids;
}

const stock = plausibleIds(2 * perBatch);
const cursor = { position: 0 };

function advance(by: number): number {
  cursor.position = (cursor.position + by) & (perBatch - 1);
  return cursor.position;
}

const read = () => stock[advance(1)];

function decoding(decode: (id: bigint) => { timestamp: number; worker: number; sequence: number }): Source {
  return singles(() => {
    const id = read();
    sink.value = decode(id);
    return id;
  });
}

export const url = import.meta.url;

export const sources = {
  async pool({ call, workerIds, threads, maxAgeMs, size = 65_536 }: PoolCall): Promise<Opened> {
    const pool = await createPool({ workerIds: hostLease({ count: workerIds }), threads, maxAgeMs });
    return { ...calls[call](pool, size), ceiling: ceilingOf(workerIds), stats: pool.stats };
  },
  generator: () => ({ ...singles(createGenerator({ workerId: 0 }).next), ceiling: ceilingOf(1) }),
  formatId: () => strings(() => formatId(read(), 'base32')),
  decode: () => decoding(layouts.snowflake.decode),

  /** The same block each time, so it stays in the processor's cache: the fastest that a copy can be. */
  copy({ isShared }: { isShared: boolean }) {
    const block = plausibleIds(65_536, isShared ? SharedArrayBuffer : ArrayBuffer);
    return batches((ids) => ids.set(block), block.length);
  },
  subarray: (size: number) =>
    batches((ids) => {
      const start = advance(size);
      ids.set(stock.subarray(start, start + size));
    }, size),
  allocate: (size: number) => awaitedBatches(async (count) => new BigUint64Array(count), size),
  read: () => singles(read),
  awaitedRead: () => awaitedSingles(async () => read()),
  clockAndRead: () =>
    singles(() => {
      sink.characters = Date.now() & 1;
      return read();
    }),
  decimal: () => strings(() => read().toString()),
  awaitedDecimals: (size: number) =>
    awaitedStrings(async (count) => {
      const texts = new Array<string>(count);
      for (let index = 0; index < count; index++) texts[index] = read().toString();
      return texts;
    }, size),
  shifts: () =>
    decoding((id) => ({
      timestamp: Number(id >> 22n) + epoch,
      worker: Number((id >> 12n) & 1023n),
      sequence: Number(id & 4095n),
    })),
};
