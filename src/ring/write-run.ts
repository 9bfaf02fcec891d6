// Writing runs of IDs out. WebAssembly's vector stores are twice as fast as JavaScript. Its memory maps gigabytes of
// address space and is missing under --jitless, so a ring does without it where it cannot be had.
import writeRunBytes from './write-run.wat.js';

/** A shared `WebAssembly.Memory`. It survives structured cloning. */
export interface VectorMemory {
  readonly buffer: SharedArrayBuffer;
}

export type RunWriter = (slot: number, count: number, first: bigint) => void;

// TypeScript has these only among the browser's types.
declare const WebAssembly: {
  Memory: new (size: { initial: number; maximum: number; shared: true }) => VectorMemory;
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: { writeRun: RunWriter } };
};

const pageBytes = 65_536;

export function allocateVectorMemory(bytes: number): VectorMemory | undefined {
  const pages = Math.ceil(bytes / pageBytes);
  try {
    return new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true });
  } catch {
    return undefined;
  }
}

/** `memory` is the owner of `ids`, if there is one. A processor may lack the vector instructions. */
export function runWriterOf(ids: BigUint64Array, memory: VectorMemory | undefined): RunWriter {
  try {
    const vectors = memory && new WebAssembly.Instance(new WebAssembly.Module(writeRunBytes), { ring: { memory } });
    if (vectors) return (slot, count, first) => vectors.exports.writeRun(ids.byteOffset + 8 * slot, count, first);
  } catch {}
  return (slot, count, first) => writeRun(ids, slot, count, first);
}

/**
 * Writes `count` consecutive IDs.
 *
 * V8 adds bigints as machine words only between a load and a store: one that is carried round the loop is allocated
 * each time, which is four times slower. So each step reads its base back from the array. `| 0` keeps indexes whole.
 */
export function writeRun(ids: BigUint64Array, slot: number, count: number, first: bigint): void {
  if (count === 0) return;
  const last = (slot + count - 1) | 0;
  let at = slot | 0;
  ids[at] = first;
  for (; at + 8 <= last; at += 8) {
    const id = ids[at];
    ids[at + 1] = id + 1n;
    ids[at + 2] = id + 2n;
    ids[at + 3] = id + 3n;
    ids[at + 4] = id + 4n;
    ids[at + 5] = id + 5n;
    ids[at + 6] = id + 6n;
    ids[at + 7] = id + 7n;
    ids[at + 8] = id + 8n;
  }
  for (; at < last; at++) ids[at + 1] = ids[at] + 1n;
}
