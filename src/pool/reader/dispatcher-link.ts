// What a reader can ask of its pool's dispatcher, and how that is done from another thread.

import { isRenewalOverdue, renewalDueInMs } from '../../lease/clients/holder/mint.js';
import type { StoreAddress } from '../../lease/protocol/records.js';
import { identitiesIn, slotsOf } from '../../lease/protocol/slots.js';
import { renewAt } from '../../lease/stores/host/renew-at.js';
import type { Control } from '../memory/control.js';

export interface DispatcherLink {
  start(): void;
  startThreads(): void;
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
  readonly #storeAddress: StoreAddress | undefined;
  #nextTryMs = 0;

  constructor(control: Control, storeAddress: StoreAddress | undefined) {
    this.#control = control;
    this.#storeAddress = storeAddress;
  }

  start(): void {}

  startThreads(): void {
    this.#control.askForThreads();
  }

  tendLease(): boolean {
    const control = this.#control;
    const { clock, grant, settings } = control;
    useLongLease(control);
    const nowMs = control.nowMs();
    if (!this.#storeAddress || clock.monotonicMs() < this.#nextTryMs) return true;
    const held = leaseIsOverdue(control, nowMs) && grant.read();
    if (!held) return true;
    const identities = identitiesIn(held.workerIds.map(slotsOf(settings.geometry, settings.fields)));
    const boundMs = renewAt(
      this.#storeAddress,
      { ...held, identities },
      nowMs,
      control.frontMs(nowMs) + settings.ttlMs,
    );
    if (boundMs === undefined) {
      this.#nextTryMs = clock.monotonicMs() + Math.min(settings.ttlMs / 10, 500);
    } else {
      grant.extend(held.generation, boundMs, control.nowMs());
      control.alertAll();
    }
    return true;
  }

  overdueRenewal(): undefined {}
}
