// What a client of the claim runs on outside the simulation: a real layout, clock and store.
import { warningOf } from '../../errors.js';
import { type Geometry, lastValueOf } from '../../layout/geometry.js';
import { systemTime } from '../../sequence/clock.js';
import type { FieldValues } from '../../sequence/identity.js';
import { neighboursOf } from '../../sequence/roster.js';
import { Timeline } from '../../sequence/timeline.js';
import { checkOnWarning, type Warn, warnLater } from '../../warnings.js';
import { type LeasePlan, openStore } from '../lease.js';
import { slotsOf, type Terms } from '../protocol/slots.js';
import { StoreContact } from '../protocol/store-contact.js';

type Minting = Pick<Terms, 'maxBorrowMs' | 'clockToleranceMs'> & { readonly fields: FieldValues };

export function termsOf(plan: LeasePlan, geometry: Geometry, minting: Minting): LeasePlan & Terms {
  const { fields, maxBorrowMs, clockToleranceMs } = minting;
  return {
    ...plan,
    maxBorrowMs,
    clockToleranceMs,
    timeline: new Timeline(geometry),
    lastWorkerId: lastValueOf(geometry, 'worker'),
    neighbours: neighboursOf(geometry, fields),
    slotOf: slotsOf(geometry, fields),
    random: Math.random,
  };
}

/** For a backfill or a reservation, which closes the contact's store when it ends. */
export function openForJob(plan: LeasePlan, geometry: Geometry, onWarning: Warn | undefined): StoreContact {
  const warn = warnLater.bind(null, checkOnWarning(onWarning));
  const caution = plan.kind.caution?.();
  if (caution) warn(warningOf('host-not-shared', caution));
  return new StoreContact({ store: openStore(plan, geometry), time: systemTime, warn });
}
