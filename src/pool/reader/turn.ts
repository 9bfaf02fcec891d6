// Whether a waiting reader is losing out to others.
//
// At the ceiling, whoever wakes first takes each new tick, and a reader with a busy event loop would never be first.
// So one that has been passed over books: it reserves some IDs of a tick that is not due, and keeps them in its cache
// until it is. Nobody waits for it, and if it is killed they become a gap.
import type { Control } from '../memory/control.js';
import type { Need } from './need.js';

export class Turn {
  readonly #control: Control;
  /** How many IDs all readers had had when this one found none. */
  #handedOutAtMiss: number | undefined;
  #hasBooked = false;
  #lostBooking = false;

  constructor(control: Control) {
    this.#control = control;
  }

  wasPassedOver({ waitingSinceMs }: Need): boolean {
    return (
      waitingSinceMs !== undefined && this.#control.handedOut() > (this.#handedOutAtMiss ?? Number.POSITIVE_INFINITY)
    );
  }

  /** The reader is waiting for booked IDs, and the last that it booked went stale before it was back. */
  get mayLoseBooking(): boolean {
    return this.#hasBooked && this.#lostBooking;
  }

  noteMiss(): void {
    this.#handedOutAtMiss ??= this.#control.handedOut();
  }

  noteBooked(): void {
    this.#hasBooked = true;
  }

  /** If this call has not waited, the booking was left by one that failed, and says nothing of the event loop. */
  noteStale({ waitingSinceMs }: Need): void {
    this.#lostBooking = waitingSinceMs !== undefined && this.#hasBooked;
    this.#hasBooked = false;
  }

  noteHeldUp(): void {
    this.#lostBooking = false;
  }

  noteServed(): void {
    this.#handedOutAtMiss = undefined;
    this.#hasBooked = this.#lostBooking = false;
  }
}
