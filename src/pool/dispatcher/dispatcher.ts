// A pool's life on the thread that made it: starting its lease and its threads, watching them, and ending both.
import { type CallOptions, orAbort, signalIn } from '../../abort.js';
import { outsideRequest } from '../../async-context.js';
import { FlakepoolError, warningOf, withReason } from '../../errors.js';
import { HolderDriver } from '../../lease/clients/holder/driver.js';
import { openStore, quarantineMsOf } from '../../lease/lease.js';
import type { RecordStore, StoreAddress } from '../../lease/protocol/records.js';
import { perThread } from '../../per-thread.js';
import { clockBackwards } from '../../sequence/clock.js';
import { Alarm, keepAlive, nextTurn, TimeLimit } from '../../waiting.js';
import { type Warn, warnerOf } from '../../warnings.js';
import { gaveUp } from '../errors.js';
import { isHeavy } from '../load-meter.js';
import { Control, type PoolMemory } from '../memory/control.js';
import type { PoolPlan } from '../options.js';
import { type DispatcherLink, leaseIsOverdue, useLongLease } from '../reader/dispatcher-link.js';
import { longestWaitMs } from '../reader/merger.js';
import { createHolder } from './lease-holder.js';
import { findThreadFiles } from './thread.js';
import { Threads } from './threads.js';

const yearMs = 365 * 86_400_000;
// Starting takes as long as it takes, however short the calls' own limit is.
const shortestReadyLimitMs = 5000;
// So few worker IDs are taken from a local store in less time than the event loop would need to set up the wait.
const largestBlockingTake = 8;

/** The pools of this thread that have started and are not closed. */
const running = new Set<Dispatcher>();

/** The same by ID, for every copy of the package. */
export const localDispatchers = () => perThread('dispatcherLinks', () => new Map<string, DispatcherLink>());

function releaseAll(): void {
  for (const dispatcher of running) dispatcher.releaseAtExit();
}

function restAll(): void {
  for (const dispatcher of running) void dispatcher.restBeforeExit();
}

export class Dispatcher implements DispatcherLink {
  readonly id = `${Math.random()}${Math.random()}`;
  readonly control: Control;
  readonly threads: Threads;
  /** Once started: where other threads can renew the lease, if they can. */
  storeAddress: StoreAddress | undefined;
  readonly #plan: PoolPlan;
  readonly #warn: Warn;
  #store: RecordStore | undefined;
  #driver: HolderDriver | undefined;
  /** How often the event loop has run out of work since the lease was last given back. */
  #idleCount = 0;
  /** In monotonic time. */
  #nextRestMs = 0;
  #closed: Promise<void> | undefined;

  constructor(plan: PoolPlan, memory: PoolMemory) {
    this.#plan = plan;
    this.#warn = warnerOf(plan.onWarning);
    this.control = new Control(memory);
    this.threads = new Threads(this.control, memory, this.#warn);
  }

  /** Does nothing the second time. What it throws, it throws before anything has started. */
  start(): void {
    if (!this.#driver && !this.#closed) outsideRequest(() => this.#start());
  }

  /** `start`, which also takes or renews a lease that is missing, if that needs no event loop. */
  startNow(): void {
    const { grant, timeline } = this.control;
    this.start();
    if (!grant.covers(timeline.tickAt(this.control.nowMs()))) this.tendLease(true);
  }

  tendLease(blocking: boolean): boolean {
    useLongLease(this.control);
    if (blocking && outsideRequest(() => this.#driver?.tendSync())) return true;
    this.#driver?.nudge();
    return !blocking;
  }

  overdueRenewal(): Promise<void> | undefined {
    return leaseIsOverdue(this.control, this.control.nowMs()) ? this.#driver?.catchUp() : undefined;
  }

  async ready(options?: CallOptions): Promise<void> {
    const control = this.control;
    const signal = signalIn('ready', options);
    const wait = (work: Promise<void>) => keepAlive(signal ? orAbort(work, signal) : work);
    signal?.throwIfAborted();
    control.checkOpen();
    this.start();
    if (control.grant.generation() === 0 && control.settings.workerCount <= largestBlockingTake) this.tendLease(true);
    const limitMs = Math.max(control.settings.timeoutMs, shortestReadyLimitMs);
    const limit = new TimeLimit(limitMs);
    const renewal = this.overdueRenewal();
    if (renewal) await wait(renewal);
    for (;;) {
      const news = control.news.load();
      control.checkOpen();
      useLongLease(control);
      const nowTick = control.currentTick();
      const leased = control.grant.covers(nowTick);
      if (this.threads.bringUp() && leased) return;

      const trouble = leased ? undefined : control.leaseError.read();
      if (trouble?.outlook === 'lasting') throw trouble.error;
      if (trouble?.outlook === 'waiting') limit.restart();
      if (limit.leftMs() <= 0) throw leased ? threadsSlow(limitMs) : gaveUp(control, nowTick, limitMs);
      this.tendLease(false);
      if (!control.grant.covers(nowTick)) control.grant.noteLapseFelt();
      await wait(control.news.sleep(news, longestWaitMs));
    }
  }

  close(): Promise<void> {
    this.#closed ??= keepAlive(outsideRequest(() => this.#stop()));
    return this.#closed;
  }

  releaseAtExit(): void {
    // Later exit listeners may still want IDs, but the lease cannot outlive the last of them in any other way.
    this.control.close();
    this.#driver?.stopSync();
  }

  /**
   * Gives a network lease back when the process is about to end by itself, since `exit` is too late for a request.
   * If other work then keeps the process alive and wants IDs, the pool takes a lease anew.
   */
  async restBeforeExit(): Promise<void> {
    const { control } = this;
    const store = this.#store;
    // Rests are spaced out, or a listener that wants an ID at every `beforeExit` would keep the process alive for ever.
    if (!store || store.sendSync || control.clock.monotonicMs() < this.#nextRestMs) return;
    // One more turn lets the program's own listeners, and whatever they start, finish first.
    if (this.#idleCount++ === 0) return nextTurn();
    this.#idleCount = 0;
    this.#nextRestMs = Number.POSITIVE_INFINITY;
    control.grant.collectLapseFelt();
    await keepAlive(this.#driver?.stop() ?? nextTurn());
    while (!control.isClosed() && !control.grant.collectLapseFelt()) await new Alarm().sleep(longestWaitMs);
    this.#nextRestMs = control.clock.monotonicMs() + control.settings.ttlMs / 3;
    if (!control.isClosed()) this.#hold(store);
  }

  #start(): void {
    const control = this.control;
    const { lease, settings } = this.#plan;
    const nowTick = control.currentTick();
    const store = openStore(lease, settings.geometry, quarantineMsOf(lease, settings.geometry, settings.maxBorrowMs));
    if (settings.threadsStart === 'with the pool') {
      // A pool that must have threads does not start if they cannot be loaded.
      findThreadFiles();
      this.threads.start();
    }
    this.storeAddress = store.address;
    this.#hold(store);
    if (running.size === 0) process.on('exit', releaseAll).on('beforeExit', restAll);
    running.add(this);
    localDispatchers().set(this.id, this);
    this.#warnOfSetup(nowTick);
    void this.#answerBell();
  }

  #hold(store: RecordStore): void {
    const { lease } = this.#plan;
    this.#store = store;
    this.#driver = new HolderDriver(createHolder(this.control, lease, store, this.#warn), store, lease.ttlMs);
  }

  async #stop(): Promise<void> {
    this.control.close();
    if (!this.#driver) return;
    running.delete(this);
    localDispatchers().delete(this.id);
    if (running.size === 0) process.off('exit', releaseAll).off('beforeExit', restAll);
    await Promise.all([this.#driver.stop(), this.threads.stop()]);
    await this.#store?.close?.();
  }

  /** Acts on what any thread reports: that the clock has stepped back, or that the load calls for threads. */
  async #answerBell(): Promise<void> {
    const { bell, clock, settings } = this.control;
    for (let steps = 0; ; ) {
      const rung = bell.load();
      if (this.control.isClosed()) return;
      const { count, lastMs } = clock.steps();
      if (isHeavy(this.control)) this.threads.start();
      if (count !== steps) {
        this.#warn(withReason('clock-stepped-back', clockBackwards(lastMs, settings.clockToleranceMs)));
        // The step may have set a jump right.
        this.#driver?.nudge();
      }
      steps = count;
      await bell.sleep(rung);
    }
  }

  #warnOfSetup(nowTick: number): void {
    const { timeline } = this.control;
    const caution = this.#plan.lease.kind.caution?.();
    if (caution) this.#warn(warningOf('host-not-shared', caution));
    const leftMs = (timeline.lastTick - nowTick) * timeline.tickMs;
    if (leftMs <= yearMs) this.#warn(withReason('layout-ending', timeline.ended('That is within a year')));
  }
}

function threadsSlow(waitedMs: number): FlakepoolError {
  return new FlakepoolError(
    'ERR_THREAD_START',
    `The call waited ${waitedMs} ms for the pool's threads to start. Raise timeoutMs, or leave threads out, so that ` +
      'they start only under load.',
  );
}
