// How a holder deals with its store, whatever it asks for: failures, quarantines, and the check of one clock against
// the other.
import { invalidOption } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import type { HolderSetup, Steps } from './holder.js';
import { clockSkewed, quarantined } from './holder-errors.js';
import { JumpWatch, smallestJumpMs } from './jump-watch.js';
import { greatestSkewMs, type LeaseReply, type LeaseRequest } from './protocol.js';
import { unreachable } from './store-errors.js';

const shortestPauseMs = 10;
export const longestPauseMs = 1000;
/** While the clock is wrong, how often in each pause to see whether it has been set back. */
const looksPerPause = 10;

export class StoreContact {
  readonly #setup: HolderSetup;
  readonly #jumps: JumpWatch;
  /** How many requests in a row have failed. */
  #failures = 0;

  constructor(setup: HolderSetup) {
    this.#setup = setup;
    this.#jumps = new JumpWatch(setup.clock);
  }

  /** After a failure it reports it, pauses and gives nothing. */
  *ask(request: LeaseRequest): Steps<LeaseReply | undefined> {
    const { storeName, report, warn } = this.#setup;
    const outcome = yield { request };
    if (outcome && 'reply' in outcome) {
      this.#failures = 0;
      for (const caution of outcome.reply.cautions ?? []) warn(invalidOption(caution));
      return outcome.reply;
    }
    const error = outcome?.error;
    const isLasting = error instanceof FlakepoolError;
    report(isLasting ? { error, outlook: 'lasting' } : { error: unreachable(storeName, error), outlook: 'passing' });
    yield* this.pause(this.backoffMs(this.#failures++));
    return undefined;
  }

  *sitOut({ quarantinedForMs = 0, lossSign }: LeaseReply): Steps<void> {
    this.#setup.report({ error: quarantined(this.#setup.storeName, quarantinedForMs, lossSign), outlook: 'waiting' });
    yield* this.pause(Math.min(quarantinedForMs, longestPauseMs));
  }

  *pause(ms: number): Steps<void> {
    const { clock } = this.#setup;
    const endMs = clock.monotonicMs() + ms;
    for (let waitMs = ms; waitMs > 0; waitMs = endMs - clock.monotonicMs()) yield { waitMs, retries: true };
  }

  backoffMs(attempt: number): number {
    return Math.min(shortestPauseMs * 2 ** attempt, this.#setup.ttlMs / 20 + shortestPauseMs, longestPauseMs);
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
      const reply = yield* this.ask({ op: 'read', identities });
      if (!reply) continue;
      const { storeTimeMs } = reply;
      if (storeTimeMs === undefined) {
        this.#jumps.acceptAll();
        return reply;
      }
      const answeredAtMs = this.#wallMs();
      // A clock that jumped during the request would agree with any time in between.
      if (answeredAtMs - askedAtMs > clock.monotonicMs() - askedAtMonotonicMs + smallestJumpMs) continue;
      // The store read its clock at some moment between the request and the reply.
      const earliestMs = Math.min(askedAtMs, answeredAtMs) - greatestSkewMs;
      if (storeTimeMs >= earliestMs && storeTimeMs <= answeredAtMs + greatestSkewMs) {
        this.#acceptClock(answeredAtMs);
        return reply;
      }
      report({ error: clockSkewed(storeName, storeTimeMs, answeredAtMs, greatestSkewMs), outlook: 'lasting' });
      for (let look = 0; look < looksPerPause && this.#wallMs() >= answeredAtMs; look++) {
        yield* this.pause(longestPauseMs / looksPerPause);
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
