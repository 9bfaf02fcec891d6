// A pool's threads. Each slice gets one when asked, and another if that one dies. No ring ever has two writers.
import { outsideRequest } from '../../async-context.js';
import { FlakepoolError, messageOf, warningOf } from '../../errors.js';
import { monotonicMs } from '../../time.js';
import { Alarm } from '../../waiting.js';
import type { Warn } from '../../warnings.js';
import { checkRoomFor } from '../address-space.js';
import type { Control, PoolMemory } from '../memory/control.js';
import type { Slice } from '../memory/slice.js';
import { findThreadFiles, launchThread, type Thread } from './thread.js';

const mostFailedStarts = 3;
const shortLifeMs = 5000;
const firstRetryMs = 1000;
const longestRetryMs = 60_000;
/** A thread that was started under load gives its memory back after resting for this long. */
const retireAfterMs = 10_000;

/** One slice's thread, and what became of those before it. */
interface Post {
  readonly slice: Slice;
  thread?: Thread;
  tasks: number;
  deaths: number;
  restarts: number;
  failedStarts: number;
  /** Set while the threads keep dying. */
  failure?: FlakepoolError;
}

export class Threads {
  readonly posts: readonly Post[];
  readonly #control: Control;
  readonly #memory: PoolMemory;
  readonly #warn: Warn;
  readonly #alarm = new Alarm();
  /** Each resolves once its thread has exited. */
  readonly #lives = new Set<Promise<unknown>>();
  #gaveUp: boolean;
  #warned = false;

  /** Starts nothing. */
  constructor(control: Control, memory: PoolMemory, warn: Warn) {
    this.#control = control;
    this.#memory = memory;
    this.#warn = warn;
    this.posts = control.slices.map((slice) => ({ slice, tasks: 0, deaths: 0, restarts: 0, failedStarts: 0 }));
    this.#gaveUp = control.settings.threadsStart === 'never';
  }

  /** Has every slice prefetched that can be. The tasks run even if this thread stays blocked. */
  start(): void {
    const { grant, settings } = this.#control;
    if (this.#gaveUp) return;
    // A lease may grant fewer worker IDs than there are slices.
    const needed = this.posts.slice(0, grant.workerCount() || settings.slices);
    const resting = needed.filter(({ slice }) => slice.state() === 'resting');
    const missing = resting.filter(({ thread }) => !thread).length;
    try {
      if (missing > 0) checkRoomFor(missing);
      if (missing > 0) findThreadFiles();
      for (const post of resting) outsideRequest(() => void this.#prefetch(post));
    } catch (error) {
      this.#gaveUp = true;
      this.#goWithout(error);
    }
  }

  /** Starts the threads that come with the pool, if none has run, and says whether they are up. Throws if none can be. */
  bringUp(): boolean {
    const { posts } = this;
    if (this.#control.settings.threadsStart !== 'with the pool' || this.#gaveUp) return true;
    const hasRun = ({ slice }: Post) => slice.rounds.load() !== 0;
    if (posts.some(hasRun))
      return posts.every((post) => post.failure || hasRun(post) || post.slice.state() === 'resting');
    // Those that have waited out a failure try again.
    this.start();
    if (posts.every(({ slice }) => slice.state() === 'unavailable') && posts[0].failure) throw posts[0].failure;
    return false;
  }

  /** For a pool that has been closed. Resolves when its threads have exited. */
  async stop(): Promise<void> {
    for (const { thread } of this.posts) thread?.stop();
    this.#alarm.ring();
    await Promise.all(this.#lives);
  }

  /** For a slice that is resting. */
  async #prefetch(post: Post): Promise<void> {
    if (this.#control.isClosed()) return;
    post.slice.setState('starting');
    post.restarts = post.deaths;
    try {
      post.thread ??= this.#launch(post);
    } catch (error) {
      return this.#replace(post, messageOf(error), true);
    }
    const { thread } = post;
    const task = ++post.tasks;
    if (!(await thread.prefetch())) return;
    post.failure = undefined;
    if (this.#control.settings.threadsStart !== 'under load') return;
    await this.#alarm.sleep(retireAfterMs);
    if (task !== post.tasks || thread !== post.thread) return;
    // The thread has no task and gets none, so its successor need not wait for its exit.
    post.thread = undefined;
    thread.stop();
  }

  #launch(post: Post): Thread {
    const { slice } = post;
    const [startedMs, rounds] = [monotonicMs(), slice.rounds.load()];
    const thread = launchThread({ memory: this.#memory, sliceIndex: slice.index });
    const life = thread.exited.then(({ reason, crashed }) => {
      this.#lives.delete(life);
      const failedStart = slice.rounds.load() === rounds || (crashed && monotonicMs() - startedMs < shortLifeMs);
      if (thread === post.thread && !this.#control.isClosed()) void this.#replace(post, reason, failedStart);
    });
    this.#lives.add(life);
    return thread;
  }

  /** The thread has exited, so it can write no more. */
  async #replace(post: Post, reason: string, failedStart: boolean): Promise<void> {
    const control = this.#control;
    const { slice } = post;
    const wasResting = slice.state() === 'resting';
    post.thread = undefined;
    post.deaths++;
    slice.setState('unavailable');
    slice.setUnpublished(undefined);
    control.lastBeat();
    post.failedStarts = failedStart ? post.failedStarts + 1 : 0;
    const excess = post.failedStarts - mostFailedStarts;
    post.failure = excess >= 0 ? keepsDying(slice, reason) : undefined;
    control.news.signal();
    if (post.failure) {
      this.#goWithout(post.failure);
      await this.#alarm.sleep(Math.min(firstRetryMs * 2 ** excess, longestRetryMs));
    } else if (!failedStart) {
      this.#warn(replaced(slice, reason));
    }
    slice.setState('resting');
    if (excess < 0 && (!wasResting || control.settings.threadsStart === 'with the pool')) await this.#prefetch(post);
  }

  #goWithout(cause: unknown): void {
    if (this.#warned) return;
    this.#warned = true;
    const outcome = 'Until then, calls mint their own IDs, which are just as safe.';
    this.#warn(warningOf('threads-unavailable', `${messageOf(cause)} ${outcome}`, { cause }));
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
