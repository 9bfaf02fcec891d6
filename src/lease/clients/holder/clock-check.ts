// A holder's reading of the time, and the check of its clock against the store's.
import type { Clock } from '../../../sequence/clock.js';
import { clocksAgree, greatestSkewMs, type LeaseReply } from '../../protocol/records.js';
import type { Steps } from '../../protocol/steps.js';
import { longestPauseMs, type StoreContact } from '../../protocol/store-contact.js';
import { clockSkewed, type Trouble } from './holder-errors.js';
import { JumpWatch, smallestJumpMs } from './jump-watch.js';

interface ClockSetup {
  readonly clock: Clock;
  readonly clockToleranceMs: number;
  readonly storeName: string;
  readonly mint: { frontMs(nowMs: number): number };
  report(trouble: Trouble): void;
}

/** While the clock is wrong, how often in each pause to see whether it has been set back. */
const looksPerPause = 10;

export class ClockCheck {
  readonly #setup: ClockSetup;
  readonly #contact: StoreContact;
  readonly #jumps: JumpWatch;

  constructor(setup: ClockSetup, contact: StoreContact) {
    this.#setup = setup;
    this.#contact = contact;
    this.#jumps = new JumpWatch(setup.clock);
  }

  nowMs(): number {
    return this.#setup.clock.read(this.#setup.clockToleranceMs);
  }

  /** True of a time that the store's clock has yet to vouch for. */
  hasJumped(nowMs: number): boolean {
    return this.#jumps.isAhead(nowMs);
  }

  /** Returns once this machine's clock agrees with the store's, if that has one. */
  *readAndCheckClock(identities: readonly string[]): Steps<LeaseReply> {
    const { clock, report, storeName } = this.#setup;
    for (;;) {
      const [askedAtMs, askedAtMonotonicMs] = [this.#wallMs(), clock.monotonicMs()];
      const reply = yield* this.#contact.askOnce({ op: 'read', identities });
      if (!reply) continue;
      const { storeTimeMs } = reply;
      if (storeTimeMs === undefined) {
        this.#jumps.acceptAll();
        return reply;
      }
      const answeredAtMs = this.#wallMs();
      // A clock that jumped during the request would agree with any time in between.
      if (answeredAtMs - askedAtMs > clock.monotonicMs() - askedAtMonotonicMs + smallestJumpMs) continue;
      if (clocksAgree(storeTimeMs, askedAtMs, answeredAtMs)) {
        this.#acceptClock(answeredAtMs);
        return reply;
      }
      report({ error: clockSkewed(storeName, storeTimeMs, answeredAtMs, greatestSkewMs), outlook: 'lasting' });
      for (let look = 0; look < looksPerPause && this.#wallMs() >= answeredAtMs; look++) {
        yield* this.#contact.pause(longestPauseMs / looksPerPause);
      }
    }
  }

  /** ID time never goes back by itself, so after a jump that was set right it is still ahead. */
  #acceptClock(wallMs: number): void {
    const { clock, mint } = this.#setup;
    this.#jumps.accept(wallMs);
    if (!this.#jumps.isAhead(this.nowMs())) return;
    const frontMs = mint.frontMs(wallMs);
    clock.rewind(frontMs);
    this.#jumps.accept(frontMs);
  }

  /** The clock's own reading, which ID time leads while a step is ridden out. */
  #wallMs(): number {
    this.nowMs();
    return this.#setup.clock.wallMs;
  }
}
