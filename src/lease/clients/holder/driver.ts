// Drives a holder against a real store: on the event loop, and from inside a blocking call where the store allows.
import { monotonicMs } from '../../../time.js';
import { Alarm, keepAlive, pollMs } from '../../../waiting.js';
import type { LeaseRequest, RecordStore } from '../../protocol/records.js';
import { exchange, type Outcome, type Step } from '../../protocol/steps.js';
import { holderRequestLimitMs } from '../../protocol/store-contact.js';
import type { Holder } from './holder.js';

const releaseLimitMs = 1000;
const tendLimitMs = 1000;
const longestPatienceMs = 500;
/** While the store fails, a call lends the event loop this share of the time for which it was blocked. */
const lentShare = 1 / 50;

export class HolderDriver {
  readonly #holder: Holder;
  readonly #store: RecordStore;
  readonly #requestLimitMs: number;
  /** How long a store may take to answer before calls stop waiting for it. */
  readonly #patienceMs: number;
  readonly #steps: ReturnType<Holder['run']>;
  readonly #alarm = new Alarm();
  /** Wakes the calls that wait in `catchUp`. */
  readonly #progress = new Alarm();
  /** What the holder is waiting for, or `undefined` once stopped. */
  #step: Step | undefined = { waitMs: 0 };
  /** When the driver next runs if the event loop is free. */
  #turnDueMs = 0;
  /** The last request failed or brought no renewal, or the present one is slow. */
  #failing = false;
  #catchingUp: Promise<void> | undefined;

  constructor(holder: Holder, store: RecordStore, ttlMs: number) {
    this.#holder = holder;
    this.#store = store;
    this.#requestLimitMs = holderRequestLimitMs(ttlMs);
    this.#patienceMs = Math.min(ttlMs / 6, longestPatienceMs);
    this.#steps = holder.run();
    void this.#run();
  }

  /** Has the holder look at the time now instead of when its wait ends. */
  nudge(): void {
    if (this.#step && 'waitMs' in this.#step) this.#alarm.ring();
  }

  /**
   * For an async call that finds a renewal overdue, as it is in a loop that seldom lets the event loop run. The
   * promise resolves when the lease is renewed or more waiting is not worth it. There is none while the store fails
   * and the event loop is free, so an outage does not slow calls.
   */
  catchUp(): Promise<void> | undefined {
    if (this.#catchingUp || !this.#step) return this.#catchingUp;
    const blockedMs = monotonicMs() - this.#turnDueMs;
    if (this.#failing && blockedMs < pollMs) return undefined;
    const limitMs = this.#failing ? Math.min(blockedMs * lentShare, pollMs) : this.#patienceMs;
    this.#catchingUp = keepAlive(this.#waitForRenewal(limitMs)).finally(() => {
      this.#catchingUp = undefined;
    });
    return this.#catchingUp;
  }

  /** Does whatever is due before returning. False if that needs the event loop. */
  tendSync(): boolean {
    if (!this.#store.sendSync) return false;
    if (this.#step && 'waitMs' in this.#step) this.#advance(undefined);
    // A request already under way is simply sent again, which the protocol allows; its own reply will be ignored.
    // The time limit is for a disk so slow that each renewal is due when the last one ends.
    const endMs = monotonicMs() + tendLimitMs;
    while (this.#step && 'request' in this.#step && monotonicMs() < endMs) {
      this.#advance(this.#exchangeSync(this.#step.request));
    }
    this.#alarm.ring();
    return true;
  }

  /** Stops minting and gives the lease back. If the store does not answer soon, the lease is left to run out. */
  async stop(): Promise<void> {
    const release = this.#halt();
    const outcome = release && (await exchange(this.#store, () => this.#store.send(release), releaseLimitMs));
    if (outcome && 'reply' in outcome) this.#holder.released(outcome.reply);
  }

  /** For a process that is exiting. A lease in a network store is left to run out. */
  stopSync(): void {
    const release = this.#halt();
    if (release) this.#exchangeSync(release);
  }

  #halt(): LeaseRequest | undefined {
    this.#step = undefined;
    this.#alarm.ring();
    this.#progress.ring();
    return this.#holder.abandon();
  }

  async #run(): Promise<void> {
    for (let step = this.#step; step; step = this.#step) {
      let outcome: Outcome | undefined;
      if ('request' in step) {
        const { request } = step;
        outcome = await exchange(this.#store, () => this.#store.send(request), this.#requestLimitMs, this.#onPoll);
      } else {
        this.#turnDueMs = monotonicMs() + step.waitMs;
        // V8 rounds a wait to whole milliseconds, and a wait of none would spin.
        await this.#alarm.sleep(Math.ceil(step.waitMs));
      }
      if (step === this.#step) this.#advance(outcome);
    }
  }

  readonly #onPoll = (waitedMs: number): void => {
    this.#turnDueMs = monotonicMs() + pollMs;
    if (waitedMs > this.#patienceMs / 2) this.#failing = true;
  };

  #advance(outcome: Outcome | undefined): void {
    const step = this.#steps.next(outcome).value;
    this.#step = step;
    if ('request' in step) return;
    const wasFailing = this.#failing;
    this.#failing = step.retries ?? false;
    // Time that is lent to a failing store is not cut short: its client may need it to reconnect.
    if (!wasFailing || !this.#failing) this.#progress.ring();
  }

  async #waitForRenewal(limitMs: number): Promise<void> {
    const step = this.#step;
    const done = this.#progress.sleep(Math.ceil(limitMs));
    this.nudge();
    await done;
    if (this.#step && ('request' in this.#step || this.#step === step)) this.#failing = true;
  }

  #exchangeSync(request: LeaseRequest): Outcome | undefined {
    try {
      const reply = this.#store.sendSync?.(request);
      return reply && { reply };
    } catch (error) {
      return { error };
    }
  }
}
