// What a reader can ask of its pool's dispatcher, and how that is done from another thread.

import { isRenewalOverdue, renewalDueInMs } from '../../lease/clients/holder/mint.js';
import {
  acknowledgedBound,
  type LeaseReply,
  type LeaseRequest,
  renewal,
  type StoreAddress,
} from '../../lease/protocol/records.js';
import { identitiesIn, slotsOf } from '../../lease/protocol/slots.js';
import { HostStore } from '../../lease/stores/host/store.js';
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

/**
 * The dispatcher's thread may be busy, blocked or gone, so this renews a host lease itself. Renewal needs nothing but the
 * token, and the protocol lets it be repeated or late, so any number of threads may try.
 */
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

  startThreads(): void {
    this.#control.askForThreads();
  }

  tendLease(blocking: boolean): boolean {
    useLongLease(this.#control);
    if (!blocking) void this.overdueRenewal();
    else if (this.#store && this.#isDue()) this.#renewSync(this.#store);
    return true;
  }

  overdueRenewal(): Promise<void> | undefined {
    if (this.#renewing || !this.#store || !this.#isDue()) return this.#renewing;
    this.#renewing = this.#renewAsync(this.#store).finally(() => {
      this.#renewing = undefined;
    });
    return this.#renewing;
  }

  #isDue(): boolean {
    const control = this.#control;
    return control.clock.monotonicMs() >= this.#nextTryMs && leaseIsOverdue(control, control.nowMs());
  }

  #renewSync(store: HostStore): void {
    const requests = this.#renew();
    try {
      for (let step = requests.next(); !step.done; ) step = requests.next(store.sendSync(step.value));
    } catch {
      // A fault is left for the holder to meet and report.
    }
  }

  async #renewAsync(store: HostStore): Promise<void> {
    const requests = this.#renew();
    try {
      for (let step = requests.next(); !step.done; ) step = requests.next(await store.send(step.value));
    } catch {
      // As above.
    }
  }

  *#renew(): Generator<LeaseRequest, void, LeaseReply> {
    const control = this.#control;
    const { clock, grant, settings } = control;
    const [nowMs, held] = [control.nowMs(), grant.read()];
    this.#nextTryMs = clock.monotonicMs() + Math.min(settings.ttlMs / 10, 500);
    if (!held) return;
    const identities = identitiesIn(held.workerIds.map(slotsOf(settings.geometry, settings.fields)));
    // Renewing would write a lost record back, and the holder would never learn that it was lost.
    const keptMs = acknowledgedBound(yield { op: 'read', identities }, held.owner);
    if (keptMs === undefined || keptMs < held.boundMs) return;
    const reply = yield renewal(held.owner, identities, held.boundMs, nowMs, control.frontMs(nowMs) + settings.ttlMs);
    const boundMs = acknowledgedBound(reply, held.owner);
    if (boundMs === undefined) return;
    this.#nextTryMs = 0;
    grant.extend(held.generation, boundMs, control.nowMs());
    control.alertAll();
  }
}
