// The IDs that --fill keeps. A rounded one, or other data, must not pass for a key. And a backfill on a store that does
// not know of them could mint them again.
import { show } from '../../checks.js';
import { FlakepoolError, messageOf } from '../../errors.js';
import { type Layout, parseId } from '../../layout/index.js';
import { Rounding } from '../ids/rounding.js';
import { InputError } from '../messages.js';

/** In Unix milliseconds, with both ends included. */
export interface Period {
  from: number;
  to: number;
}

/** A backfill's layout, its values in the fields beside the worker ID, and when each worker ID was in use with those. */
export interface WorkerUse {
  layout: Layout;
  fields: Record<string, number>;
  periods: Map<number, Period>;
}

// In the default layout, the first second after the epoch.
const counterLimit = 2n ** 32n;

/** Of one reading of one file. */
export class KeptIds {
  readonly #column: string;
  readonly #use: WorkerUse | undefined;
  readonly #rounding = new Rounding();
  #hasCounter = false;

  constructor(column: string, use?: WorkerUse) {
    this.#column = column;
    this.#use = use;
  }

  add(cell: string): void {
    let id: bigint;
    try {
      id = parseId(cell);
    } catch (error) {
      throw new InputError(`--fill keeps the IDs in ${show(this.#column)}, and this is none. ${messageOf(error)}`);
    }
    this.#hasCounter ||= id < counterLimit;
    if (this.#rounding.isPossible) this.#rounding.add(id);
    if (!this.#use?.layout.isId(id)) return;
    const { layout, fields, periods } = this.#use;
    const parts = layout.decode(id);
    for (const name in fields) if (parts[name] !== fields[name]) return;
    const { from = parts.timestamp, to = parts.timestamp } = periods.get(parts.worker) ?? {};
    periods.set(parts.worker, { from: Math.min(from, parts.timestamp), to: Math.max(to, parts.timestamp) });
  }

  /** After the last row, this refuses IDs that lost digits, and gives the warnings. */
  finish(): string[] {
    const damage = this.#rounding.damage();
    if (damage?.isSure) throw new InputError(`--fill would keep damaged IDs. ${damage.message}`);
    const counter = '--fill kept numbers that look like a plain counter. If they are one, name a new --column.';
    const doubt = this.#hasCounter ? counter : damage?.message;
    return doubt ? [`warning: ${doubt}`] : [];
  }
}

/** Refuses worker IDs that the store gave as unused in a period, if the input shows otherwise. */
export function checkUnused({ layout, periods }: WorkerUse, workerIds: readonly number[], { from, to }: Period): void {
  for (const workerId of workerIds) {
    const used = periods.get(workerId);
    if (!used || used.from > to || used.to + layout.tickMs <= from) continue;
    throw new FlakepoolError(
      'ERR_WORKER_IDS_TAKEN',
      `The input has IDs of worker ID ${workerId} that the store did not know of, and new ones could repeat them. Give the store and --namespace that they were made with. If another system made them, give --worker-ids that it never used.`,
    );
  }
}
