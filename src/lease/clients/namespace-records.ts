// A namespace's records as an operator reaches them: without a pool, and with a limit on every wait.

import { checkOptions, invalidOption } from '../../checks.js';
import type { FlakepoolError } from '../../errors.js';
import { type Geometry, shiftOf } from '../../layout/geometry.js';
import { checkLayout, type Layout } from '../../layout/layout.js';
import { layouts } from '../../layout/layouts.js';
import { systemTime } from '../../sequence/clock.js';
import { Timeline } from '../../sequence/timeline.js';
import { wallMs } from '../../time.js';
import { keepAlive } from '../../waiting.js';
import { escapeNamespace, isLease, type Lease, type LeasePlan, openStore, planLease } from '../lease.js';
import { checkLeasable } from '../lease-option.js';
import { longestLeaseOf, parseOwner } from '../protocol/owner.js';
import { isFree, type LeaseRecord, type Quarantine, type RecordStore } from '../protocol/records.js';
import { parseReservationOwner, reservedFor } from '../protocol/reservation-owner.js';
import type { Candidate, Slot } from '../protocol/slots.js';
import { exchange, patienceMs, runStepsBy } from '../protocol/steps.js';
import { StoreContact } from '../protocol/store-contact.js';
import { wrongClient } from '../protocol/store-errors.js';
import { widestSurvey } from '../protocol/survey.js';
import { badgeOf, mostSlots } from './move/badge.js';

/** One record of a lease store, as plain JSON. */
export interface LeaseEntry {
  workerId: number;
  /** The values of the layout's fields other than timestamp, worker and sequence. */
  fields: Record<string, number>;
  /** `host_pid_token` of whoever took it last, or `null` after a release. */
  owner: string | null;
  /** No ID later than this time, in Unix milliseconds, has been minted with this worker ID and these fields. */
  boundMs: number;
  /** `'free'` is one that a pool could take now. `'future'` is a bound to come that no running lease explains. */
  state: 'held' | 'free' | 'future' | 'reserved';
  /** Whom it is reserved for, if it is. */
  name?: string;
}

export interface ListLeasesOptions {
  /** The layout of the pools. Default: `layouts.snowflake`. */
  layout?: Layout;
}

/** Every record in the lease's namespace, whatever its `among`. It changes nothing in the store. */
export async function listLeases(lease: Lease, options: ListLeasesOptions = {}): Promise<LeaseEntry[]> {
  if (!isLease(lease)) throw wrongClient('listLeases', 'a lease, such as storeLease() or redisLease(client)', lease);
  checkOptions('listLeases', options, ['layout']);
  const layout = options.layout === undefined ? layouts.snowflake : checkLayout(options.layout);
  const records = new NamespaceRecords(lease, layout);
  return (await records.list().finally(() => records.close())).entries;
}

type Found = Candidate & { readonly record: LeaseRecord };

/** A holder may borrow ahead, and its clock may lead the store's. */
const leewayMs = 10_000;

export class NamespaceRecords {
  readonly plan: LeasePlan;
  readonly timeline: Timeline;
  /** For claims. Listings go through a store of their own, which writes nothing. */
  readonly contact: StoreContact;
  readonly #geometry: Geometry;
  readonly #reader: RecordStore;

  /** Does no I/O. */
  constructor(lease: Lease, geometry: Geometry, warn: (warning: FlakepoolError) => void = () => {}) {
    checkLeasable(geometry, 'A lease');
    this.plan = planLease(lease, geometry);
    this.#geometry = geometry;
    this.timeline = new Timeline(geometry);
    // With no wait after lost writes, a read leaves no note of one.
    this.#reader = openStore(this.plan, geometry, 0);
    this.contact = new StoreContact({ store: openStore(this.plan, geometry), time: systemTime, warn });
  }

  async close(): Promise<void> {
    await Promise.all([this.#reader.close?.(), this.contact.store.close?.()]);
  }

  /**
   * In ascending order, with the store's time if it has a clock. It reads only records that exist, since in some stores
   * a read makes the namespace.
   */
  async read(wanted: (identity: string) => boolean = () => true): Promise<{ nowMs: number; found: Found[] }> {
    const store = this.#reader;
    const existing = (await persist(store, () => store.identities()))
      .filter(wanted)
      .sort((a, b) => Number(BigInt(a) - BigInt(b)));
    const found: Found[] = [];
    let nowMs = wallMs();
    for (let start = 0; start < existing.length; start += widestSurvey) {
      const identities = existing.slice(start, start + widestSurvey);
      const { records, storeTimeMs = wallMs() } = await persist(store, () => store.send({ op: 'read', identities }));
      nowMs = storeTimeMs;
      for (const [index, record] of records.entries()) {
        if (record && !badgeOf(record).id) found.push({ ...this.#slotAt(identities[index]), record });
      }
    }
    return { nowMs, found };
  }

  /** Every record. None is free while the store, which may have lost writes, would make a pool wait. */
  async list(): Promise<{ nowMs: number; entries: LeaseEntry[] } & Quarantine> {
    const { nowMs, found } = await this.read();
    const { store } = this.contact;
    const quarantine = await persist<Quarantine>(store, async () => (await store.quarantine?.()) ?? {});
    const held = (entry: LeaseEntry): LeaseEntry => (entry.state === 'free' ? { ...entry, state: 'held' } : entry);
    const listed = found.map((one) => this.entryOf(one, nowMs));
    return { nowMs, entries: quarantine.quarantinedForMs ? listed.map(held) : listed, ...quarantine };
  }

  /** As stored, in order. None if the store cannot or will not tell: a listing of this namespace does not need them. */
  async otherNamespaces(): Promise<string[]> {
    const list = async () => (await this.#reader.namespaces?.()) ?? [];
    const outcome = await keepAlive(exchange(this.#reader, list, patienceMs));
    const own = escapeNamespace(this.plan.namespace);
    return 'reply' in outcome ? [...new Set(outcome.reply)].filter((name) => name !== own).sort() : [];
  }

  /** Every worker ID, with every value of the layout's other fields. */
  allSlots(): Slot[] {
    const widths = Object.values(this.#geometry.bits).slice(1, -1);
    const count = 2 ** widths.reduce((sum, width) => sum + width, 0);
    if (count <= mostSlots) return Array.from({ length: count }, (_, identity) => this.#slotAt(String(identity)));
    throw invalidOption(
      `This layout has ${count} worker IDs, counting its other fields, and a move can cover at most ${mostSlots}. ` +
        "Stop every pool, and copy the store's records with its own tools.",
    );
  }

  #slotAt(identity: string): Slot {
    return { workerId: this.#fieldsAt(identity).worker ?? 0, identity };
  }

  #fieldsAt(identity: string): Record<string, number> {
    const { bits } = this.#geometry;
    const id = BigInt(identity) << BigInt(bits.sequence);
    const valueIn = (name: string) => Number(BigInt.asUintN(bits[name], id >> BigInt(shiftOf(this.#geometry, name))));
    const names = Object.keys(bits).slice(1, -1);
    return Object.fromEntries(names.map((name) => [name, valueIn(name)]));
  }

  entryOf({ workerId, identity, record }: Found, nowMs: number): LeaseEntry {
    const { worker: _, ...fields } = this.#fieldsAt(identity);
    const entry = { workerId, fields, owner: record.owner, boundMs: record.boundMs };
    const name = reservedFor(record);
    return name === undefined
      ? { ...entry, state: this.#stateOf(record, nowMs) }
      : { ...entry, state: 'reserved', name };
  }

  #stateOf(record: LeaseRecord, nowMs: number): LeaseEntry['state'] {
    const { owner, boundMs } = record;
    if (isFree(record, this.timeline, nowMs)) return 'free';
    // The rest of its last tick, or a reservation that is being made.
    if (boundMs <= nowMs || parseReservationOwner(owner)) return 'held';
    if (owner === null) return 'future';
    const terms = parseOwner(owner)?.terms;
    const longestMs = terms ? longestLeaseOf(terms) : this.plan.ttlMs;
    return boundMs > nowMs + longestMs + this.#geometry.tickMs + leewayMs ? 'future' : 'held';
  }
}

/** Repeats a call of the store as a job would. */
function persist<Answer extends object>(store: RecordStore, call: () => Promise<Answer>): Promise<Answer> {
  const contact = new StoreContact({ store, time: systemTime, warn() {} });
  return runStepsBy(contact.insist<typeof call, Answer>(call), call);
}
