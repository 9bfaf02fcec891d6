// Joins the lease protocol to a pool's shared memory.
import { warningOf } from '../../errors.js';
import { isoOf } from '../../layout/time.js';
import { Holder } from '../../lease/clients/holder/holder.js';
import { termsOf } from '../../lease/clients/setup.js';
import type { LeasePlan } from '../../lease/lease.js';
import { newOwner } from '../../lease/protocol/owner.js';
import type { RecordStore } from '../../lease/protocol/records.js';
import { quietWaitMs } from '../../lease/protocol/shortage.js';
import type { Trouble } from '../../lease/protocol/store-contact.js';
import type { Warn } from '../../warnings.js';
import type { Control } from '../memory/control.js';

export function createHolder(control: Control, lease: LeasePlan, store: RecordStore, warn: Warn): Holder {
  const { settings, clock } = control;
  const terms = termsOf(lease, settings.geometry, settings);
  return new Holder({ ...terms, store, clock, mint: control, newOwner, report: reporter(control, warn), warn });
}

/** Posts every trouble for readers, and warns of each kind once until the trouble is over. */
function reporter(control: Control, warn: Warn): (trouble: Trouble | undefined) => void {
  let episode: { sinceMs: number; warned: Set<string> } | undefined;
  return (trouble) => {
    control.leaseError.post(trouble);
    control.news.signal();
    if (!trouble) {
      episode = undefined;
      return;
    }
    const { error, outlook } = trouble;
    const nowMs = control.clock.monotonicMs();
    episode ??= { sinceMs: nowMs, warned: new Set() };
    // Before the first lease, a failure reaches the caller as an error.
    if (control.grant.generation() === 0 && outlook !== 'waiting') return;
    const awaitsWorkerIds = error.code === 'ERR_WORKER_IDS_TAKEN' && outlook === 'waiting';
    if (awaitsWorkerIds && nowMs - episode.sinceMs < quietWaitMs) return;
    const kind = `${error.code} ${outlook}`;
    if (episode.warned.has(kind)) return;
    episode.warned.add(kind);
    const endMs = control.grant.storedBoundMs();
    if (awaitsWorkerIds) {
      warn(warningOf('waiting-for-worker-ids', `Waiting for worker IDs. ${error.message}`));
    } else if (error.reason === 'store-unreachable' && endMs > control.nowMs()) {
      const meanwhile = `The pool mints until ${isoOf(endMs)}, and renews when it can. A restart would end that.`;
      warn(warningOf(error.reason, `${error.message} ${meanwhile}`));
    } else {
      warn(error);
    }
  };
}
