// One piscina thread for one slice, and the files that it loads from disk.
import { FlakepoolError, messageOf } from '../../errors.js';
import { launching } from '../address-space.js';
import type { ProducerTask } from '../producer/producer-thread.js';

interface Exit {
  readonly reason: string;
  /** It met an error, as against being ended from outside. */
  readonly crashed: boolean;
}

export interface Thread {
  /** Runs the slice's task. True once it has returned, and false if the thread failed or was stopped. */
  prefetch(): Promise<boolean>;
  /** Resolves once the thread has exited and can write no more. */
  readonly exited: Promise<Exit>;
  stop(): void;
}

// Tasks are not pinned to threads, so each slice has a piscina of one thread to itself.
export function launchThread(task: ProducerTask): Thread {
  const { library, filename } = findThreadFiles();
  // Typed only here, so that users' compilers never read piscina's declarations, which need resolveJsonModule.
  const { Piscina } = library as typeof import('piscina');
  // Node 20 aborts if a thread is stopped while require() loads an ES module, as the unbundled file is. With this flag
  // piscina falls back on import().
  const execArgv = filename.endsWith('.cjs') ? [] : ['--no-experimental-require-module'];
  const piscina = new Piscina({
    filename,
    // A thread that piscina adds later gets its task only through our event loop, which a blocking caller holds up.
    minThreads: 1,
    maxThreads: 1,
    // Nor need piscina have heard that the last task returned. Tasks are synchronous, so they never overlap.
    concurrentTasksPerWorker: 1_000_000,
    atomics: 'disabled',
    recordTiming: false,
    // The application's flags and preloads can only slow a thread down or break it. But under Yarn Plug'n'Play they
    // hold the loader that reads packages out of their archives.
    ...(process.versions.pnp ? {} : { execArgv, env: { NODE_NO_WARNINGS: '1' } }),
    // V8 otherwise maps so much room for code that the process aborts under a limit on address space.
    resourceLimits: { maxYoungGenerationSizeMb: 2, codeRangeSizeMb: 16 },
  });
  const [worker] = piscina.threads;
  launching.add(worker);
  for (const event of ['online', 'exit']) worker.once(event, () => launching.delete(worker));
  let reason: string | undefined;
  let stopped = false;
  const stop = () => {
    if (!stopped) void piscina.destroy();
    stopped = true;
  };
  const fail = (error: unknown) => {
    reason ??= messageOf(error);
    stop();
    return false;
  };
  piscina.on('error', fail);
  // These come before piscina's own listeners, which would start a replacement that has no task.
  worker.prependListener('error', fail);
  const exited = new Promise<Exit>((resolve) => {
    worker.prependOnceListener('exit', (code) => {
      resolve({ reason: reason ?? `it exited with code ${code}`, crashed: reason !== undefined });
      stop();
    });
  });
  // piscina never ends its async resource, which Jest's --detectOpenHandles would then report.
  void exited.then(() => piscina.emitDestroy());
  return { prefetch: async () => !stopped && piscina.run(task).then(() => true, fail), exited, stop };
}

/** The build names the prebundled file here, with a hash of its text, so a bundle never runs another release's thread. */
const threadFile = '../producer/producer-thread.js';

/** Throws where a bundler has moved this code away from piscina or the thread's file. */
export function findThreadFiles(): { library: unknown; filename: string } {
  try {
    // Not imported: bundlers would follow the calls below, and warn of them or copy half of what a thread needs.
    const { existsSync } = process.getBuiltinModule('node:fs');
    const { createRequire } = process.getBuiltinModule('node:module');
    const { fileURLToPath } = process.getBuiltinModule('node:url');
    const here = import.meta.url;
    if (!here) throw new Error('this bundle does not say where its modules came from');
    const filename = fileURLToPath(new URL(threadFile, here));
    if (!existsSync(filename)) throw new Error(`${filename} is missing`);
    return { library: createRequire(filename)('piscina'), filename };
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
