// What is asked of the IDs that a measurement drew. Nothing here runs while the clock is on.
import { layouts } from 'flakepool/layout';

export interface Check {
  /** How many IDs were looked at. */
  checked: number;
  /** IDs equal to an earlier one. */
  duplicates: number;
  /** IDs lower than the one that their reader got before. */
  outOfOrder: number;
  /** The most that a timestamp was ahead of the clock. */
  leadMs: number;
}

/** Every generator here is given this epoch, and all of them keep the timestamp above bit 22. */
export const { epoch } = layouts.snowflake;

export const timestampOf = (id: bigint) => Number(id >> 22n) + epoch;

/** IDs a second. */
export const ceilingOf = (workerIds: number, sequenceBits = 12) => workerIds * 2 ** sequenceBits * 1000;

/** Each array holds one reader's IDs, in the order that it got them. */
export function checkIds(readers: readonly BigUint64Array[]): Omit<Check, 'leadMs'> {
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

/** For one reader's IDs, noted one by one. */
export class Trail {
  readonly #ids: (bigint | string)[] = [];
  readonly #clocksMs: number[] = [];

  note(id: bigint | string): void {
    this.#ids.push(id);
    this.#clocksMs.push(Date.now());
  }

  check(): Check {
    return { ...checkIds([BigUint64Array.from(this.#ids, BigInt)]), leadMs: leadOf(this.#ids, this.#clocksMs) };
  }
}

/** The promises that these IDs break, if they came from flakepool. */
export function faultsIn({ checked, duplicates, outOfOrder, leadMs }: Check, allowedLeadMs: number): string[] {
  const faults = [];
  if (checked === 0) faults.push('no ID was checked');
  if (duplicates > 0) faults.push(`${duplicates} of ${checked} IDs are duplicates`);
  if (outOfOrder > 0) faults.push(`${outOfOrder} of ${checked} IDs are out of order`);
  if (leadMs > allowedLeadMs) faults.push(`an ID was ${leadMs} ms ahead of the clock`);
  return faults;
}
