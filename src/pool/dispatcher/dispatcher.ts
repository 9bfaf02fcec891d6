// A pool's life on the thread that made it: starting its threads and its lease, watching them, and ending both.
import { randomUUID } from 'node:crypto';
import { FlakepoolError } from '../../errors.js';
import { HolderDriver } from '../../lease/driver.js';
import { quarantineMsFor } from '../../lease/protocol.js';
import { perThread } from '../../per-thread.js';
import { clockBackwards } from '../../sequence/clock.js';
import { familyOf } from '../../sequence/identity.js';
import { keepAlive, Stopwatch } from '../../time.js';
import { gaveUp, poolClosed, threadTrouble } from '../errors.js';
import { Control, type PoolMemory } from '../memory/control.js';
import { emitWarning, type PoolPlan } from '../options.js';
import { type LocalDispatcher, longestWaitMs } from '../reader/merger.js';
import { createHolder } from './lease-holder.js';
import { Supervisor } from './supervisor.js';
import { findLauncher } from './thread.js';

const yearMs = 365 * 86_400_000;
// Starting takes as long as it takes, however short the calls' own limit is.
const shortestReadyLimitMs = 5000;

/** The pools of this thread that have started and are not closed. */
const running = new Set<Dispatcher>();

/** The same by ID, for every copy of the package. */
export const localDispatchers = () => perThread('dispatchers', () => new Map<string, LocalDispatcher>());

function releaseAll(): void {
  for (const dispatcher of running) dispatcher.releaseAtExit();
}

export class Dispatcher implements LocalDispatcher {
  readonly id = randomUUID();
  readonly control: Control;
  readonly #plan: PoolPlan;
  readonly #memory: PoolMemory;
  #started: { readonly driver: HolderDriver; readonly supervisors: readonly Supervisor[] } | undefined;
  #closed: Promise<void> | undefined;

  constructor(plan: PoolPlan, memory: PoolMemory) {
    this.#plan = plan;
    this.#memory = memory;
    this.control = new Control(memory);
  }

  /** Does nothing the second time. What it throws, it throws before anything has started. */
  start(): void {
    if (this.#started || this.#closed) return;
    const control = this.control;
    const { lease, settings } = this.#plan;
    const nowTick = control.currentTick();
    const launch = findLauncher();
    const store = lease.kind.open({
      namespace: lease.namespace,
      family: familyOf(settings.geometry),
      quarantineMs: quarantineMsFor(lease.ttlMs, settings.maxBorrowMs, settings.geometry.tickMs),
    });

    const supervisors = control.slices.map((slice) => {
      const standIn = slice.index === 0 && store.address ? { address: store.address, ttlMs: lease.ttlMs } : undefined;
      const task = { memory: this.#memory, sliceIndex: slice.index, standIn };
      return new Supervisor(control, slice, () => launch(task), this.#warn);
    });
    const driver = new HolderDriver(createHolder(control, lease, store.name, this.#warn), store, lease.ttlMs);
    this.#started = { driver, supervisors };
    if (running.size === 0) process.on('exit', releaseAll);
    running.add(this);
    localDispatchers().set(this.id, this);
    this.#warnOfSetup(nowTick);
    void this.#watchClock();
  }

  tendLease(blocking: boolean): boolean {
    if (blocking) return this.#started?.driver.tendSync() ?? false;
    this.#started?.driver.nudge();
    return true;
  }

  rescueLease(nowMs: number): void {
    const leftMs = this.control.grant.boundMs() - nowMs;
    // Later than both the timer and a thread's stand-in would have renewed. A lapsed lease is left to `tendLease`.
    if (leftMs > 0 && leftMs < this.#plan.lease.ttlMs / 4) this.#started?.driver.tendSync();
  }

  restarts(sliceIndex: number): number {
    return this.#started?.supervisors[sliceIndex].restarts ?? 0;
  }

  ready(): Promise<void> {
    return keepAlive(this.#waitUntilReady());
  }

  close(): Promise<void> {
    this.#closed ??= keepAlive(this.#stop());
    return this.#closed;
  }

  releaseAtExit(): void {
    // Later exit listeners may still want IDs, but the lease cannot outlive the last of them in any other way.
    this.control.close();
    this.#started?.driver.stopSync();
  }

  async #waitUntilReady(): Promise<void> {
    const control = this.control;
    const limitMs = Math.max(control.settings.timeoutMs, shortestReadyLimitMs);
    for (let stopwatch = new Stopwatch(); ; ) {
      const news = control.news();
      if (control.isClosed()) throw poolClosed();
      this.start();
      const nowTick = control.currentTick();
      const states = control.slices.map((slice) => slice.state());
      const threadsUp = states.includes('running') && !states.includes('starting');
      if (threadsUp && control.isLeased(nowTick)) return;

      const trouble = threadTrouble(control) ?? (control.isLeased(nowTick) ? undefined : control.leaseError.read());
      if (trouble?.outlook === 'lasting') throw trouble.error;
      if (trouble?.outlook === 'waiting') stopwatch = new Stopwatch();
      if (stopwatch.elapsedMs() > limitMs) throw gaveUp(control, nowTick, limitMs);
      this.tendLease(false);
      await control.waitForNews(news, longestWaitMs);
    }
  }

  async #stop(): Promise<void> {
    this.control.close();
    this.control.clock.stopWatching();
    if (!this.#started) return;
    running.delete(this);
    localDispatchers().delete(this.id);
    if (running.size === 0) process.off('exit', releaseAll);
    const { driver, supervisors } = this.#started;
    await Promise.all([driver.stop(), ...supervisors.map((supervisor) => supervisor.stop())]);
  }

  async #watchClock(): Promise<void> {
    const { clock, settings } = this.control;
    for (let seen = 0; !this.control.isClosed(); ) {
      const { count, lastMs } = clock.steps();
      if (count > seen) this.#warn(clockBackwards(lastMs, settings.clockToleranceMs));
      seen = count;
      await clock.watchSteps(seen);
    }
  }

  #warnOfSetup(nowTick: number): void {
    const { timeline } = this.control;
    const caution = this.#plan.lease.kind.caution?.();
    if (caution) this.#warn(new FlakepoolError('ERR_INVALID_OPTION', caution));
    const leftMs = (timeline.lastTick - nowTick) * timeline.tickMs;
    if (leftMs <= yearMs) this.#warn(timeline.ended('That is within a year'));
  }

  /** The callback runs later and on its own, so that it may call the pool, and may throw. */
  readonly #warn = (warning: FlakepoolError): void => {
    Promise.resolve(warning)
      .then(this.#plan.onWarning)
      .catch(() => emitWarning(warning));
  };
}
