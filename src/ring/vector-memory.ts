// Shared memory that WebAssembly can write with vector stores, twice as fast as JavaScript can. It maps gigabytes
// of address space and is missing under --jitless, so a ring does without it where it cannot be had.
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

/** For slots that start at `byteOffset`. `undefined` on a processor without vector instructions. */
export function vectorWriterOf(memory: VectorMemory, byteOffset: number): RunWriter | undefined {
  try {
    const { writeRun } = new WebAssembly.Instance(new WebAssembly.Module(writeRunBytes), { ring: { memory } }).exports;
    return (slot, count, first) => writeRun(byteOffset + 8 * slot, count, first);
  } catch {
    return undefined;
  }
}
