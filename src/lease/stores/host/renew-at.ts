// How a thread without the holder renews a host lease. Renewal needs nothing but the token, and the protocol lets it be
// repeated or late, so any number of threads may try.
import { acknowledgedBound, type RecordStore, renewal, type StoreAddress } from '../../protocol/records.js';
import { HostStore } from './store.js';

/** What a renewal from another thread needs to know. */
export interface HeldLease {
  readonly owner: string;
  readonly identities: readonly string[];
  readonly boundMs: number;
}

/** Gives the bound that the store acknowledged. A fault or a loss is left for the holder to meet and report. */
export function renewAt(address: StoreAddress, held: HeldLease, nowMs: number, boundMs: number): number | undefined {
  const store: Pick<Required<RecordStore>, 'sendSync'> = new HostStore(address);
  try {
    // Renewing would write a lost record back, and the holder would never learn that it was lost.
    const keptMs = acknowledgedBound(store.sendSync({ op: 'read', identities: held.identities }), held.owner);
    if (keptMs === undefined || keptMs < held.boundMs) return undefined;
    const reply = store.sendSync(renewal(held.owner, held.identities, held.boundMs, nowMs, boundMs));
    return acknowledgedBound(reply, held.owner);
  } catch {
    return undefined;
  }
}
