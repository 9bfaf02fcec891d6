// How a thread without the holder renews a host lease. Renewal needs nothing but the token, and the protocol lets it be
// repeated or late, so any number of threads may try. A fault or a loss is left for the holder to meet and report.
import { Alarm } from '../../../waiting.js';
import { acknowledgedBound, type LeaseReply, type LeaseRequest, renewal } from '../../protocol/records.js';
import type { HostStore } from '../../stores/host/store.js';

const patienceMs = 100;

export interface RemoteRenewal {
  readonly owner: string;
  readonly identities: readonly string[];
  readonly heldUntilMs: number;
  readonly nowMs: number;
  readonly wantedMs: number;
  /** Told of the bound that the store acknowledged. */
  onRenewed(boundMs: number): void;
}

function* requestsOf(terms: RemoteRenewal): Generator<LeaseRequest, void, LeaseReply> {
  const { owner, identities, heldUntilMs, nowMs, wantedMs, onRenewed } = terms;
  // Renewing would write a lost record back, and the holder would never learn that it was lost.
  const keptMs = acknowledgedBound(yield { op: 'read', identities }, owner);
  if (keptMs === undefined || keptMs < heldUntilMs) return;
  const boundMs = acknowledgedBound(yield renewal(owner, identities, heldUntilMs, nowMs, wantedMs), owner);
  if (boundMs !== undefined) onRenewed(boundMs);
}

export function renewSync(store: HostStore, terms: RemoteRenewal): void {
  const requests = requestsOf(terms);
  try {
    for (let step = requests.next(); !step.done; ) step = requests.next(store.sendSync(step.value));
  } catch {}
}

/** Resolves after `patienceMs` at the latest, so that a slow disk does not hold up calls that the lease still covers. */
export function renewAsync(store: HostStore, terms: RemoteRenewal): Promise<void> {
  const requests = requestsOf(terms);
  async function send(): Promise<void> {
    for (let step = requests.next(); !step.done; ) step = requests.next(await store.send(step.value));
  }
  return Promise.race([send().catch(() => {}), new Alarm().sleep(patienceMs)]);
}
