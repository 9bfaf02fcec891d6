// Drives a holder against a real store: on the event loop, and from inside a blocking call where the store allows.
import { Alarm, monotonicMs, Stopwatch } from '../time.js';
import type { Holder, Outcome, Step } from './holder.js';
import type { LeaseRequest, RecordStore } from './protocol.js';

const releaseLimitMs = 1000;
const tendLimitMs = 1000;
const pollMs = 100;

export class HolderDriver {
  readonly #holder: Holder;
  readonly #store: RecordStore;
  readonly #requestLimitMs: number;
  readonly #steps: ReturnType<Holder['run']>;
  readonly #alarm = new Alarm();
  /** What the holder is waiting for, or `undefined` once stopped. */
  #step: Step | undefined = { waitMs: 0 };

  constructor(holder: Holder, store: RecordStore, ttlMs: number) {
    this.#holder = holder;
    this.#store = store;
    this.#requestLimitMs = Math.min(Math.max(ttlMs / 3, 2000), 5000);
    this.#steps = holder.run();
    void this.#run();
  }

  /** Has the holder look at the time now instead of when its wait ends. */
  nudge(): void {
    if (this.#step && 'waitMs' in this.#step) this.#alarm.ring();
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
    if (release) await this.#exchange(release, releaseLimitMs);
  }

  /** For a process that is exiting. A lease in a network store is left to run out. */
  stopSync(): void {
    const release = this.#halt();
    if (release) this.#exchangeSync(release);
  }

  #halt(): LeaseRequest | undefined {
    this.#step = undefined;
    this.#alarm.ring();
    return this.#holder.abandon();
  }

  async #run(): Promise<void> {
    for (let step = this.#step; step; step = this.#step) {
      let outcome: Outcome | undefined;
      if ('request' in step) outcome = await this.#exchange(step.request, this.#requestLimitMs);
      // V8 rounds a wait to whole milliseconds, and a wait of none would spin.
      else await this.#alarm.sleep(Math.ceil(step.waitMs));
      if (step === this.#step) this.#advance(outcome);
    }
  }

  #advance(outcome: Outcome | undefined): void {
    this.#step = this.#steps.next(outcome).value;
  }

  async #exchange(request: LeaseRequest, limitMs: number): Promise<Outcome> {
    const alarm = new Alarm();
    try {
      const sent = this.#store.send(request);
      // A stopwatch, so that a blocked event loop is not blamed on the store.
      for (const stopwatch = new Stopwatch(); stopwatch.elapsedMs() < limitMs; ) {
        const reply = await Promise.race([sent, alarm.sleep(pollMs)]);
        if (reply) return { reply };
      }
      return { error: new Error(`no answer within ${Math.round(limitMs)} ms`) };
    } catch (error) {
      return { error };
    } finally {
      alarm.ring();
    }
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
