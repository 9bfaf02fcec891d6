// Renews a host lease from a producer thread when the dispatcher's thread is too busy or blocked to do it.
// Only renewal is done here: it needs nothing but the token, and the protocol lets it be repeated or late.
import { acknowledgedBound, renewal } from '../lease/holder.js';
import { HostStore } from '../lease/host-store.js';
import { identityKeysOf } from '../lease/names.js';
import type { StoreAddress } from '../lease/protocol.js';
import type { Control } from './control.js';

export interface StandInTask {
  readonly address: StoreAddress;
  readonly ttlMs: number;
}

export class StandIn {
  readonly #control: Control;
  readonly #store: HostStore;
  readonly #ttlMs: number;
  #nextLookMs = 0;

  constructor(control: Control, { address, ttlMs }: StandInTask) {
    this.#control = control;
    this.#store = new HostStore(address);
    this.#ttlMs = ttlMs;
  }

  /** Says how soon to call again. */
  renewIfOverdue(): number {
    const { clock } = this.#control;
    const untilLookMs = this.#nextLookMs - clock.monotonicMs();
    if (untilLookMs > 0) return untilLookMs;
    this.#look();
    const intervalMs = this.#ttlMs / 10;
    this.#nextLookMs = clock.monotonicMs() + intervalMs;
    return intervalMs;
  }

  #look(): void {
    const { clock, timeline, settings, grant: shared } = this.#control;
    const nowMs = clock.read(settings.clockToleranceMs);
    const frontMs = Math.max(nowMs, timeline.startOf(this.#control.highestTick()));
    // The dispatcher renews when two thirds are left.
    const grant = shared.boundMs() - frontMs < this.#ttlMs / 2 ? shared.read() : undefined;
    if (!grant) return;
    const identities = grant.workerIds.map(identityKeysOf(settings.geometry, settings.fields));
    let boundMs: number | undefined;
    try {
      const reply = this.#store.sendSync(renewal(grant.owner, identities, grant.boundMs, nowMs, frontMs + this.#ttlMs));
      boundMs = acknowledgedBound(reply, grant.owner);
    } catch {
      // The dispatcher meets the same fault, or the same loss, and reports it.
    }
    if (boundMs !== undefined) this.#control.extendLease(grant.generation, boundMs);
  }
}
