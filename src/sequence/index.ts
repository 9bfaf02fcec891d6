// The `flakepool/generator` entry, for browsers and edge runtimes. Nothing that it loads imports a Node built-in.
export * from '../layout/index.js';
export { createGenerator, type GeneratorOptions, type IdGenerator } from './generator.js';
export type { ExhaustionPolicy } from './options.js';
