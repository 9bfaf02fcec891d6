// A pool's threads: when they start, and what it means if they cannot.
import { outsideRequest } from '../../async-context.js';
import { messageOf, warningOf } from '../../errors.js';
import type { Warn } from '../../warnings.js';
import { checkRoomFor } from '../address-space.js';
import type { Control, PoolMemory } from '../memory/control.js';
import { Supervisor } from './supervisor.js';
import { launchThread, type ThreadFiles } from './thread.js';
import { findThreadFiles } from './thread-files.js';

export class Threads {
  readonly #control: Control;
  readonly #warn: Warn;
  readonly #supervisors: readonly Supervisor[];
  #files: ThreadFiles | undefined;
  #gaveUp = false;
  #warned = false;

  /** Starts nothing. */
  constructor(control: Control, memory: PoolMemory, warn: Warn) {
    this.#control = control;
    this.#warn = warn;
    this.#supervisors = control.slices.map((slice) => {
      const launch = () => launchThread(this.#load(), { memory, sliceIndex: slice.index });
      return new Supervisor(control, slice, { launch, warn, onFailure: (error) => this.#goWithout(error) });
    });
    if (control.settings.threadsStart === 'never') this.#giveUp();
  }

  /** For a pool that is starting. Throws, having started nothing, if it must have threads and they cannot be loaded. */
  open(): void {
    const { threadsStart } = this.#control.settings;
    if (threadsStart === 'never') return;
    if (threadsStart === 'with the pool') {
      this.#load();
      this.start();
    }
    void this.#serveOtherThreads();
  }

  /** Has every slice prefetched that can be. */
  start(): void {
    const { grant, settings } = this.#control;
    if (this.#gaveUp) return;
    // A lease may grant fewer worker IDs than there are slices.
    const needed = this.#supervisors.slice(0, grant.workerCount() || settings.slices);
    try {
      const missing = needed.filter(({ needsThread }) => needsThread).length;
      if (missing > 0) checkRoomFor(missing);
      this.#load();
    } catch (error) {
      this.#giveUp();
      this.#goWithout(error);
      return;
    }
    for (const supervisor of needed) outsideRequest(() => supervisor.prefetch());
  }

  /** Starts the threads that come with the pool, if none has run, and says whether they are up. Throws if none can be. */
  bringUp(): boolean {
    const supervisors = this.#supervisors;
    if (this.#control.settings.threadsStart !== 'with the pool' || this.#gaveUp) return true;
    const settled = supervisors.every(({ slice, hasRun, failure }) => failure || hasRun || slice.state() === 'resting');
    if (supervisors.some(({ hasRun }) => hasRun)) return settled;
    // Those that have waited out a failure try again.
    this.start();
    if (supervisors.every(({ slice }) => slice.state() === 'unavailable') && supervisors[0].failure) {
      throw supervisors[0].failure;
    }
    return false;
  }

  restarts(sliceIndex: number): number {
    return this.#supervisors[sliceIndex].restarts;
  }

  async stop(): Promise<void> {
    await Promise.all(this.#supervisors.map((supervisor) => supervisor.stop()));
  }

  #load(): ThreadFiles {
    this.#files ??= findThreadFiles();
    return this.#files;
  }

  async #serveOtherThreads(): Promise<void> {
    for (;;) {
      await this.#control.threadRequest();
      if (this.#control.isClosed()) return;
      this.start();
    }
  }

  #giveUp(): void {
    this.#gaveUp = true;
    for (const slice of this.#control.slices) if (slice.state() === 'resting') slice.setState('unavailable');
  }

  #goWithout(cause: unknown): void {
    if (this.#warned) return;
    this.#warned = true;
    const outcome = 'Until then, calls mint their own IDs, which are just as safe.';
    this.#warn(warningOf('threads-unavailable', `${messageOf(cause)} ${outcome}`, { cause }));
  }
}
