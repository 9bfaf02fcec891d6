// Finds piscina and the thread's file on disk, and starts one thread.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import type { Piscina } from 'piscina';
import { FlakepoolError, messageOf } from '../../errors.js';
import type { ProducerTask } from '../producer/producer-thread.js';

export interface Exit {
  readonly reason: string;
  /** It met an error, as against being ended from outside. */
  readonly crashed: boolean;
}

export interface Thread {
  /** Resolves once the thread has exited and can write no more. */
  readonly exited: Promise<Exit>;
  stop(): void;
}

type Launcher = (task: ProducerTask) => Thread;

/** Throws at once where a bundler has moved this code away from the files that threads load. */
export function findLauncher(): Launcher {
  try {
    if (!import.meta.url) throw new Error('this bundle does not say where its modules came from');
    const filename = fileURLToPath(new URL('../producer/producer-thread.js', import.meta.url));
    if (!existsSync(filename)) throw new Error(`${filename} is missing`);
    // Loaded here, not imported: users of layouts and generators never pay for it, and bundlers do not follow it.
    const piscina: { Piscina: typeof Piscina } = createRequire(filename)('piscina');
    return (task) => launch(piscina.Piscina, filename, task);
  } catch (cause) {
    throw new FlakepoolError(
      'ERR_THREAD_START',
      `The pool's threads cannot be loaded: ${messageOf(cause).split('\n')[0]}. Keep flakepool out of the bundle ` +
        "(esbuild: --external:flakepool; webpack: externals; Next.js: serverExternalPackages: ['flakepool']), and " +
        'ship it in node_modules.',
      { cause },
    );
  }
}

// Tasks are not pinned to threads, so each slice has a piscina of one thread to itself.
function launch(Pool: typeof Piscina, filename: string, task: ProducerTask): Thread {
  const piscina = new Pool({
    filename,
    // With a thread from the start, the task runs even while our own thread is blocked.
    minThreads: 1,
    maxThreads: 1,
    idleTimeout: Number.POSITIVE_INFINITY,
    atomics: 'disabled',
    recordTiming: false,
    // The application's flags and preloads can only slow a thread down or break it.
    execArgv: [],
    env: { NODE_NO_WARNINGS: '1' },
    resourceLimits: { maxYoungGenerationSizeMb: 2 },
  });
  // Otherwise piscina replaces a dead thread with one that has no task.
  piscina.options.minThreads = 0;
  const [worker] = piscina.threads;
  let reason: string | undefined;
  const stop = () => void piscina.destroy();
  const fail = (error: unknown) => {
    reason ??= messageOf(error);
    stop();
  };
  piscina.on('error', fail);
  piscina.run(task).catch(fail);
  const exited = new Promise<Exit>((resolve) => {
    worker.once('error', fail);
    worker.once('exit', (code) => resolve({ reason: reason ?? `it exited with code ${code}`, crashed: !!reason }));
  });
  // piscina never ends its async resource, which Jest's --detectOpenHandles would then report.
  void exited.then(() => piscina.emitDestroy());
  return { exited, stop };
}
