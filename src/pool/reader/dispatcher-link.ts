// What a reader can ask of its pool's dispatcher, and how that is done from another thread.

import { isRenewalOverdue, renewalDueInMs } from '../../lease/clients/holder/mint.js';
import { type RemoteRenewal, renewAsync, renewSync } from '../../lease/clients/holder/remote-renewal.js';
import type { StoreAddress } from '../../lease/protocol/records.js';
import { identitiesIn, slotsOf } from '../../lease/protocol/slots.js';
import { HostStore } from '../../lease/stores/host/store.js';
import type { Control } from '../memory/control.js';

export interface DispatcherLink {
  start(): void;
  /** Only on the dispatcher's own thread. */
  readonly threads?: { start(): void };
  /** Gets on with taking or renewing the lease. False if a blocking caller would stand in the way of that. */
  tendLease(blocking: boolean): boolean;
  /** A renewal that the caller has been holding up, and should now wait for. */
  overdueRenewal(): Promise<void> | undefined;
}

/** Also true while there is no lease. */
export function leaseIsOverdue(control: Control, nowMs: number): boolean {
  return isRenewalOverdue(control.grant.renewedBoundMs(), control.frontMs(nowMs), control.settings.ttlMs);
}

/** What any thread does in place of a renewal, for as long as a long lease runs. */
export function useLongLease(control: Control): void {
  const { grant, clock, settings } = control;
  const nowMs = control.nowMs();
  const frontMs = control.frontMs(nowMs);
  if (renewalDueInMs(grant.boundMs(), frontMs, settings.ttlMs) > 0) return;
  if (grant.useLongLease(frontMs + settings.ttlMs, nowMs, clock.monotonicMs())) control.alertAll();
}

/** The dispatcher's thread may be busy, blocked or gone, so this renews the lease itself where the store allows. */
export class RemoteDispatcher implements DispatcherLink {
  readonly #control: Control;
  readonly #store: HostStore | undefined;
  #nextTryMs = 0;
  #renewing: Promise<void> | undefined;

  constructor(control: Control, storeAddress: StoreAddress | undefined) {
    this.#control = control;
    this.#store = storeAddress && new HostStore(storeAddress);
  }

  start(): void {}

  tendLease(blocking: boolean): boolean {
    useLongLease(this.#control);
    if (blocking) this.#renewIfOverdue(renewSync);
    else void this.overdueRenewal();
    return true;
  }

  overdueRenewal(): Promise<void> | undefined {
    this.#renewing ??= this.#renewIfOverdue(renewAsync)?.finally(() => (this.#renewing = undefined));
    return this.#renewing;
  }

  #renewIfOverdue<Result>(renew: (store: HostStore, terms: RemoteRenewal) => Result): Result | undefined {
    const control = this.#control;
    const { clock, grant, settings } = control;
    if (!this.#store || clock.monotonicMs() < this.#nextTryMs) return undefined;
    const nowMs = control.nowMs();
    const held = leaseIsOverdue(control, nowMs) && grant.read();
    if (!held) return undefined;
    this.#nextTryMs = clock.monotonicMs() + Math.min(settings.ttlMs / 10, 500);
    return renew(this.#store, {
      owner: held.owner,
      identities: identitiesIn(held.workerIds.map(slotsOf(settings.geometry, settings.fields))),
      heldUntilMs: held.boundMs,
      nowMs,
      wantedMs: control.frontMs(nowMs) + settings.ttlMs,
      onRenewed: (boundMs) => {
        this.#nextTryMs = 0;
        grant.extend(held.generation, boundMs, control.nowMs());
        control.alertAll();
      },
    });
  }
}
