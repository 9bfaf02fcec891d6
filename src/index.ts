// For programs whose tsconfig names neither: a pool is `AsyncDisposable`, and `stream()` gives a Node `Readable`.
/// <reference lib="esnext.disposable" preserve="true" />
/// <reference types="node" preserve="true" />

export type { CallOptions } from './abort.js';
export { type Backfill, type BackfillOptions, createBackfill } from './backfill/backfill.js';
export type { StreamFormat } from './layout/bytes.js';
export * from './layout/index.js';
export * from './lease/index.js';
export type { PoolOptions } from './pool/options.js';
export { createPool, getPool, type IdPool, type NamedPoolOptions, type PoolHealth } from './pool/pool.js';
export type { BatchOptions, IdReader, StreamOptions, TextOptions } from './pool/reader/reader.js';
export { attachPool, type PoolHandle } from './pool/share.js';
export type { PoolStats } from './pool/stats.js';
export { createGenerator, type GeneratorOptions, type IdGenerator } from './sequence/generator.js';
export type { ExhaustionPolicy } from './sequence/options.js';
export type { IdRun } from './sequence/runs.js';
