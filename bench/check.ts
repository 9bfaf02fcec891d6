// What is asked of the IDs that a measurement drew. Nothing here runs while the clock is on.
import { layouts } from 'flakepool/layout';

export interface Check {
  /** How many IDs were handed out, and how many of those were looked at. */
  drawn: number;
  checked: number;
  /** IDs equal to an earlier one. */
  duplicates: number;
  /** IDs lower than the one that their reader got before. */
  outOfOrder: number;
  /** The most that a timestamp was ahead of the clock; `null` where that was not observed. */
  leadMs: number | null;
}

/** Every generator here is given this epoch, and all of them keep the timestamp above bit 22. */
export const { epoch } = layouts.snowflake;

export const timestampOf = (id: bigint) => Number(id >> 22n) + epoch;

/** IDs a second. */
export const ceilingOf = (workerIds: number, sequenceBits = 12) => workerIds * 2 ** sequenceBits * 1000;

/** Each array holds one reader's IDs, in the order that it got them. */
export function checkIds(readers: readonly BigUint64Array[]): Pick<Check, 'checked' | 'duplicates' | 'outOfOrder'> {
  const all = new BigUint64Array(readers.reduce((sum, ids) => sum + ids.length, 0));
  let checked = 0;
  let outOfOrder = 0;
  for (const ids of readers) {
    all.set(ids, checked);
    checked += ids.length;
    for (let index = 1; index < ids.length; index++) if (ids[index] < ids[index - 1]) outOfOrder++;
  }
  if (readers.length > 1 || outOfOrder > 0) all.sort();
  let duplicates = 0;
  for (let index = 1; index < all.length; index++) if (all[index] === all[index - 1]) duplicates++;
  return { checked, duplicates, outOfOrder };
}

/** `clocksMs` holds the time at which each ID was in hand. */
export function leadOf(ids: ArrayLike<bigint | string>, clocksMs: ArrayLike<number>): number {
  let leadMs = 0;
  for (let index = 0; index < ids.length; index++) {
    leadMs = Math.max(leadMs, timestampOf(BigInt(ids[index])) - clocksMs[index]);
  }
  return leadMs;
}

/** For IDs that were noted one by one. */
export class Trail {
  readonly ids: (bigint | string)[] = [];
  readonly clocksMs: number[] = [];

  note(id: bigint | string, clockMs = Date.now()): void {
    this.ids.push(id);
    this.clocksMs.push(clockMs);
  }
}

/** Each trail is one reader's. `drawn` is for trails that hold only some of the IDs. */
export function checkTrails(trails: readonly Trail[], drawn?: number): Check {
  const found = checkIds(trails.map(({ ids }) => BigUint64Array.from(ids, BigInt)));
  const leadMs = Math.max(0, ...trails.map(({ ids, clocksMs }) => leadOf(ids, clocksMs)));
  return { drawn: drawn ?? found.checked, ...found, leadMs };
}

/** The promises that these IDs break, if they came from flakepool. */
export function faultsIn({ checked, duplicates, outOfOrder, leadMs }: Check, allowedLeadMs: number): string[] {
  const faults = [];
  if (checked === 0) faults.push('no ID was checked');
  if (duplicates > 0) faults.push(`${duplicates} of ${checked} IDs are duplicates`);
  if (outOfOrder > 0) faults.push(`${outOfOrder} of ${checked} IDs are out of order`);
  if ((leadMs ?? 0) > allowedLeadMs) faults.push(`an ID was ${leadMs} ms ahead of the clock`);
  return faults;
}
