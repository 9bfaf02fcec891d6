// Joins the lease protocol to a pool's shared memory.
import { warningOf } from '../../errors.js';
import { lastValueOf } from '../../layout/geometry.js';
import { Holder } from '../../lease/clients/holder/holder.js';
import type { Mint } from '../../lease/clients/holder/mint.js';
import type { LeasePlan } from '../../lease/lease.js';
import { newOwner } from '../../lease/protocol/owner.js';
import type { RecordStore } from '../../lease/protocol/records.js';
import { quietWaitMs } from '../../lease/protocol/shortage.js';
import { slotsOf } from '../../lease/protocol/slots.js';
import type { Trouble } from '../../lease/protocol/store-contact.js';
import { familyOf, identitiesOf } from '../../sequence/identity.js';
import { Roster } from '../../sequence/roster.js';
import { describeTime } from '../../sequence/timeline.js';
import type { Warn } from '../../warnings.js';
import type { Control } from '../memory/control.js';

export function createHolder(control: Control, lease: LeasePlan, store: RecordStore, warn: Warn): Holder {
  const { geometry, fields, maxBorrowMs, clockToleranceMs } = control.settings;
  const identityOf = identitiesOf(geometry, fields);
  const roster = new Roster(familyOf(geometry));
  return new Holder({
    count: lease.count,
    crowdedCount: lease.crowdedCount,
    among: lease.among,
    backfillRoomFrom: lease.backfillRoomFrom,
    ttlMs: lease.ttlMs,
    mayBeLong: lease.mayBeLong,
    lastWorkerId: lastValueOf(geometry, 'worker'),
    maxBorrowMs,
    clockToleranceMs,
    store,
    timeline: control.timeline,
    clock: control.clock,
    mint: mintOf(control),
    neighbours: {
      uses: (workerId) => roster.hasGenerator(identityOf(workerId)),
      enter: (workerId) => roster.poolEnters(identityOf(workerId)),
      leave: (workerId, lastTick) => roster.poolLeaves(identityOf(workerId), lastTick),
    },
    slotOf: slotsOf(geometry, fields),
    newOwner,
    random: Math.random,
    report: reporter(control, warn),
    warn,
  });
}

export function mintOf(control: Control): Mint {
  const { grant } = control;
  return {
    open(opened) {
      // A worker ID may have moved to a slice whose position is lower, and the store may have forgotten its ticks.
      grant.open({ ...opened, firstTick: Math.max(opened.firstTick, control.highestTick() + 1) });
      control.alertAll();
    },
    extend(boundMs, storedBoundMs) {
      grant.extend(grant.generation(), boundMs, control.nowMs());
      grant.noteStoredBound(storedBoundMs);
      control.alertAll();
    },
    trustClock: (offsetMs) => grant.trustClock(offsetMs),
    collectLapseMs: () => grant.collectLapseMs(),
    boundMs: () => grant.boundMs(),
    storedBoundMs: () => grant.storedBoundMs(),
    renewedBoundMs: () => grant.renewedBoundMs(),
    frontMs: (nowMs) => control.frontMs(nowMs),
    seal: () => grant.seal(),
    highestTick: () => control.highestTick(),
    startOver: () => control.startOver(),
  };
}

/** Posts every trouble for readers, and warns of each kind once until the trouble is over. */
function reporter(control: Control, warn: Warn): (trouble: Trouble | undefined) => void {
  let episode: { sinceMs: number; warned: Set<string> } | undefined;
  return (trouble) => {
    control.leaseError.post(trouble);
    control.announce();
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
      const meanwhile = `The pool mints until ${describeTime(endMs)}, and renews when it can. A restart would end that.`;
      warn(warningOf(error.reason, `${error.message} ${meanwhile}`));
    } else {
      warn(error);
    }
  };
}
