// Finds what a thread loads from disk: piscina, and the producer's file.
import type { Piscina } from 'piscina';
import { FlakepoolError, messageOf } from '../../errors.js';

/** The build names the prebundled file here, with a hash of its text, so a bundle never runs another release's thread. */
const threadFile = '../producer/producer-thread.js';

/** Throws where a bundler has moved this code away from those files. */
export function findThreadFiles(): { Piscina: typeof Piscina; filename: string } {
  try {
    // Not imported: bundlers would follow the calls below, and warn of them or copy half of what a thread needs.
    const { existsSync } = process.getBuiltinModule('node:fs');
    const { createRequire } = process.getBuiltinModule('node:module');
    const { fileURLToPath } = process.getBuiltinModule('node:url');
    const here = import.meta.url;
    if (!here) throw new Error('this bundle does not say where its modules came from');
    const filename = fileURLToPath(new URL(threadFile, here));
    if (!existsSync(filename)) throw new Error(`${filename} is missing`);
    const piscina: { Piscina: typeof Piscina } = createRequire(filename)('piscina');
    return { Piscina: piscina.Piscina, filename };
  } catch (cause) {
    throw new FlakepoolError(
      'ERR_THREAD_START',
      `The pool's threads cannot be loaded: ${messageOf(cause).split('\n')[0]}. Give threads: 0 to do without them, ` +
        'or keep flakepool out of the bundle (esbuild: --external:flakepool) and ship it in node_modules. ' +
        "The settings for each bundler are in flakepool's docs/bundlers.md.",
      { cause },
    );
  }
}
