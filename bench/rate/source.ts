// A source of IDs as the timing loop sees it. Whatever is compared is built by the same function here, so that both
// sides are consumed in the same way.
import type { PoolStats } from 'flakepool';

export interface Source {
  /** `draw` overwrites all of it. */
  readonly batch: BigUint64Array | string[];
  draw(): void | Promise<void>;
}

/** A module's sources by name. Each is opened in a process of its own, and given the argument that its race names. */
export type Sources = Record<string, (argument: never) => Opened | Promise<Opened>>;

export interface Opened extends Source {
  /** For what mints: IDs a second at most. Its IDs are checked, and any drawn from stock are paid for. */
  ceiling?: number;
  /** For what mints and is not flakepool: its faults are reported, and do not fail the run. */
  isPeer?: boolean;
  /** For a pool. */
  stats?(): PoolStats;
}

export const perBatch = 4096;

/** Results are left here, so that the compiler must make each one, as it must for a caller that passes it on. */
export const sink = { value: 0n as unknown, characters: 0 };

export function singles(next: () => bigint): Source {
  const batch = new BigUint64Array(perBatch);
  function draw(): void {
    for (let index = 0; index < perBatch; index++) sink.value = batch[index] = next();
  }
  return { batch, draw };
}

export function awaitedSingles(next: () => Promise<bigint>): Source {
  const batch = new BigUint64Array(perBatch);
  async function draw(): Promise<void> {
    for (let index = 0; index < perBatch; index++) sink.value = batch[index] = await next();
  }
  return { batch, draw };
}

/** V8 puts off joining a string's parts until it is read. That work belongs to the row. */
function read(text: string): string {
  sink.characters ^= text.charCodeAt(0);
  return text;
}

export function strings(next: () => string): Source {
  const batch = new Array<string>(perBatch).fill('');
  function draw(): void {
    for (let index = 0; index < perBatch; index++) batch[index] = read(next());
  }
  return { batch, draw };
}

export function awaitedStrings(take: (count: number) => Promise<string[]>, size: number): Source {
  const batch = new Array<string>(roundedUp(size)).fill('');
  async function draw(): Promise<void> {
    for (let index = 0; index < batch.length; ) for (const text of await take(size)) batch[index++] = read(text);
  }
  return { batch, draw };
}

/** Small arrays are filled side by side, so that the timing loop's own cost does not grow as they shrink. */
export function batches(fill: (ids: BigUint64Array) => unknown, size: number): Source {
  const batch = new BigUint64Array(roundedUp(size));
  const parts = Array.from({ length: batch.length / size }, (_, index) =>
    batch.subarray(index * size, (index + 1) * size),
  );
  function draw(): void {
    for (const part of parts) fill(part);
  }
  return { batch, draw };
}

export function awaitedBatches(take: (count: number) => Promise<BigUint64Array>, size: number): Source {
  const batch = new BigUint64Array(roundedUp(size));
  async function draw(): Promise<void> {
    for (let index = 0; index < batch.length; index += size) batch.set(await take(size), index);
  }
  return { batch, draw };
}

const roundedUp = (size: number) => size * Math.ceil(perBatch / size);
