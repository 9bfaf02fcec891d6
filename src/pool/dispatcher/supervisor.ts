// Gives one slice a thread when asked, replaces it if it dies, and never lets its ring have two writers.
import { FlakepoolError, messageOf, warningOf } from '../../errors.js';
import { monotonicMs } from '../../time.js';
import { Alarm } from '../../waiting.js';
import type { Warn } from '../../warnings.js';
import type { Control } from '../memory/control.js';
import type { Slice } from '../memory/slice.js';
import type { Exit, Thread } from './thread.js';

const mostFailedStarts = 3;
const shortLifeMs = 5000;
const firstRetryMs = 1000;
const longestRetryMs = 60_000;
/** A thread that was started under load gives its memory back after resting for this long. */
const retireAfterMs = 10_000;

export interface SupervisorSetup {
  launch(): Thread;
  readonly warn: Warn;
  /** Told each time that the thread has failed too often in a row. */
  onFailure(error: FlakepoolError): void;
}

export class Supervisor {
  restarts = 0;
  /** Set while the thread keeps dying. */
  failure: FlakepoolError | undefined;
  readonly slice: Slice;
  readonly #control: Control;
  readonly #setup: SupervisorSetup;
  readonly #alarm = new Alarm();
  #thread: Thread | undefined;
  #exits: Promise<unknown> = Promise.resolve();
  #tasks = 0;
  #failedStarts = 0;
  #replacing = false;

  constructor(control: Control, slice: Slice, setup: SupervisorSetup) {
    this.#control = control;
    this.slice = slice;
    this.#setup = setup;
  }

  get hasRun(): boolean {
    return this.slice.rounds() !== 0;
  }

  get needsThread(): boolean {
    return !this.#thread && this.slice.state() === 'resting';
  }

  /** Starts a task unless one is under way. It runs even if this thread stays blocked. */
  prefetch(): void {
    if (this.slice.state() !== 'resting' || this.#control.isClosed()) return;
    this.slice.setState('starting');
    const thread = this.#thread ?? this.#launch();
    const task = ++this.#tasks;
    void thread?.prefetch().then(async (returned) => {
      if (!returned) return;
      this.failure = undefined;
      if (this.#control.settings.threadsStart !== 'under load' || task !== this.#tasks) return;
      await this.#alarm.sleep(retireAfterMs);
      if (task !== this.#tasks || thread !== this.#thread) return;
      // It has no task and gets none, so its successor need not wait for its exit.
      this.#thread = undefined;
      thread.stop();
    });
  }

  /** For a pool that has been closed. Resolves when its threads have exited. */
  async stop(): Promise<void> {
    this.#thread?.stop();
    this.#alarm.ring();
    await this.#exits;
  }

  #launch(): Thread | undefined {
    if (this.#replacing) this.restarts++;
    this.#replacing = false;
    const startedMs = monotonicMs();
    const rounds = this.slice.rounds();
    const died = (exit: Exit) => {
      const crashedYoung = exit.crashed && monotonicMs() - startedMs < shortLifeMs;
      void this.#replace(exit.reason, this.slice.rounds() === rounds || crashedYoung);
    };
    try {
      const thread = this.#setup.launch();
      this.#thread = thread;
      const exited = thread.exited.then((exit) => thread === this.#thread && died(exit));
      this.#exits = Promise.all([this.#exits, exited]).then(() => {});
      return thread;
    } catch (error) {
      died({ reason: messageOf(error), crashed: true });
      return undefined;
    }
  }

  /** The thread has exited, so it can write no more. */
  async #replace(reason: string, failedStart: boolean): Promise<void> {
    const control = this.#control;
    const { slice } = this;
    this.#thread = undefined;
    if (control.isClosed()) return;
    const wasResting = slice.state() === 'resting';
    slice.setState('unavailable');
    slice.clearUnpublished();
    control.lastBeat();
    this.#replacing = true;
    this.#failedStarts = failedStart ? this.#failedStarts + 1 : 0;
    const excess = this.#failedStarts - mostFailedStarts;
    this.failure = excess >= 0 ? keepsDying(slice, reason) : undefined;
    control.announce();
    if (this.failure) {
      this.#setup.onFailure(this.failure);
      await this.#alarm.sleep(Math.min(firstRetryMs * 2 ** excess, longestRetryMs));
    } else if (!failedStart) {
      this.#setup.warn(replaced(slice, reason));
    }
    slice.setState('resting');
    if (excess < 0 && (!wasResting || control.settings.threadsStart === 'with the pool')) this.prefetch();
  }
}

function replaced({ index }: Slice, reason: string): FlakepoolError {
  return warningOf(
    'thread-replaced',
    `Thread ${index} of the pool died (${reason}) and is being replaced. Readers mint its IDs meanwhile.`,
  );
}

function keepsDying({ index }: Slice, reason: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_THREAD_START',
    `Thread ${index} of the pool died at or soon after its start ${mostFailedStarts} times in a row (${reason}). ` +
      'Check the limits on memory and threads, that flakepool is installed whole, and, under the permission ' +
      'model, --allow-worker. Or do without threads: threads: 0.',
  );
}
