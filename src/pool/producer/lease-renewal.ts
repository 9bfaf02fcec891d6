// Renews a host lease from a producer thread when the dispatcher's thread is too busy or blocked to do it.
// Only renewal is done here: it needs nothing but the token, and the protocol lets it be repeated or late.
import { createRequire } from 'node:module';
import { identityKeysOf } from '../../lease/identity-key.js';
import { acknowledgedBound, renewal, type StoreAddress } from '../../lease/protocol.js';
import type { Control } from '../memory/control.js';

export interface StandInTask {
  readonly address: StoreAddress;
  readonly ttlMs: number;
}

export class StandIn {
  readonly #control: Control;
  readonly #task: StandInTask;
  #nextLookMs = 0;

  constructor(control: Control, task: StandInTask) {
    this.#control = control;
    this.#task = task;
  }

  /** Says how soon to call again. */
  renewIfOverdue(): number {
    const { clock } = this.#control;
    const untilLookMs = this.#nextLookMs - clock.monotonicMs();
    if (untilLookMs > 0) return untilLookMs;
    this.#look();
    const intervalMs = this.#task.ttlMs / 10;
    this.#nextLookMs = clock.monotonicMs() + intervalMs;
    return intervalMs;
  }

  #look(): void {
    const { clock, settings, grant: shared } = this.#control;
    const { address, ttlMs } = this.#task;
    const nowMs = clock.read(settings.clockToleranceMs);
    const frontMs = this.#control.frontMs(nowMs);
    // The dispatcher renews when two thirds are left.
    const grant = shared.boundMs() - frontMs < ttlMs / 2 ? shared.read() : undefined;
    if (!grant) return;
    const identities = grant.workerIds.map(identityKeysOf(settings.geometry, settings.fields));
    const request = renewal(grant.owner, identities, grant.boundMs, nowMs, frontMs + ttlMs);
    let boundMs: number | undefined;
    try {
      boundMs = acknowledgedBound(openHostStore(address).sendSync(request), grant.owner);
    } catch {
      // The dispatcher meets the same fault, or the same loss, and reports it.
    }
    if (boundMs !== undefined) this.#control.extendLease(grant.generation, boundMs);
  }
}

/** Most pools never need it, and importing it would double the time that a thread takes to load. */
function openHostStore(address: StoreAddress) {
  const module: typeof import('../../lease/stores/host-store.js') = createRequire(import.meta.url)(
    '../../lease/stores/host-store.js',
  );
  return new module.HostStore(address);
}
