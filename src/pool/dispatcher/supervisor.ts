// Keeps one thread running for one slice.
import { FlakepoolError, messageOf } from '../../errors.js';
import { Alarm, monotonicMs } from '../../time.js';
import type { Control, Slice } from '../memory/control.js';
import type { Exit, Thread } from './thread.js';

const mostFailedStarts = 3;
const shortLifeMs = 5000;
const retryMs = 1000;

export class Supervisor {
  restarts = 0;
  readonly #control: Control;
  readonly #slice: Slice;
  readonly #alarm = new Alarm();
  readonly #ended: Promise<void>;
  #thread: Thread | undefined;

  constructor(control: Control, slice: Slice, launch: () => Thread, warn: (warning: FlakepoolError) => void) {
    this.#control = control;
    this.#slice = slice;
    this.#ended = this.#supervise(launch, warn);
  }

  /** For a pool that has been closed. Resolves when the thread has exited. */
  stop(): Promise<void> {
    this.#thread?.stop();
    this.#alarm.ring();
    return this.#ended;
  }

  async #supervise(launch: () => Thread, warn: (warning: FlakepoolError) => void): Promise<void> {
    const control = this.#control;
    const slice = this.#slice;
    for (let failedStarts = 0; !control.isClosed(); ) {
      // Waiting for the exit is what keeps a slice from having two writers.
      const startedMs = monotonicMs();
      const { reason, crashed } = await this.#live(launch);
      if (control.isClosed()) return;
      const ran = slice.state() === 'running' || slice.state() === 'stopped';
      const crashedYoung = crashed && monotonicMs() - startedMs < shortLifeMs;
      failedStarts = ran && !crashedYoung ? 0 : failedStarts + 1;
      if (failedStarts < mostFailedStarts) {
        slice.setState('starting');
        if (ran) warn(replaced(slice, reason));
      } else {
        const error = keepsDying(slice, reason);
        control.threadError.post({ error, outlook: 'lasting' });
        slice.setState('failing');
        control.beat();
        control.announce();
        if (failedStarts === mostFailedStarts) warn(error);
        await this.#alarm.sleep(retryMs);
      }
      if (!control.isClosed()) this.restarts++;
    }
  }

  async #live(launch: () => Thread): Promise<Exit> {
    try {
      this.#thread = launch();
    } catch (error) {
      return { reason: messageOf(error), crashed: true };
    }
    return this.#thread.exited;
  }
}

function replaced({ index }: Slice, reason: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_THREAD_START',
    `Thread ${index} of the pool died (${reason}) and is being replaced. Its slice resumes above its last tick.`,
  );
}

function keepsDying({ index }: Slice, reason: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_THREAD_START',
    `Thread ${index} of the pool died at or soon after its start ${mostFailedStarts} times in a row (${reason}). Check the limits ` +
      'on memory and threads, that flakepool is installed whole and not bundled, and, under the permission model, --allow-worker.',
  );
}
