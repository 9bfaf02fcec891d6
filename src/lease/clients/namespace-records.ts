// A namespace's records as an operator reaches them: without a pool, and with a limit on every wait.
import { invalidOption } from '../../checks.js';
import { type Geometry, shiftOf } from '../../layout/geometry.js';
import { Timeline } from '../../sequence/timeline.js';
import { monotonicMs, wallMs } from '../../time.js';
import { keepAlive } from '../../waiting.js';
import { escapeNamespace, type Lease, type LeasePlan, planLease } from '../lease.js';
import { checkLeasable } from '../lease-option.js';
import { parseOwner } from '../protocol/owner.js';
import {
  isFree,
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
  type Quarantine,
  type RecordStore,
} from '../protocol/records.js';
import { parseReservationOwner, reservedFor } from '../protocol/reservation.js';
import { exchange, patienceMs, runSteps } from '../protocol/steps.js';
import { StoreContact } from '../protocol/store-contact.js';
import { openStore, openStoreToLook } from '../stores/open.js';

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

export interface Reading {
  /** By the store's clock, where it has one. */
  readonly nowMs: number;
  /** By identity. One with no record is left out. */
  readonly entries: Map<string, LeaseEntry>;
}

const mostInOneRead = 4096;
/** A holder may borrow ahead, and its clock may lead the store's. */
const leewayMs = 10_000;

export class NamespaceRecords {
  readonly plan: LeasePlan;
  readonly timeline: Timeline;
  readonly #geometry: Geometry;
  readonly #reader: RecordStore;
  readonly #writer: RecordStore;

  /** Does no I/O. */
  constructor(lease: Lease, geometry: Geometry) {
    checkLeasable(geometry, 'A lease');
    this.plan = planLease(lease, geometry);
    this.#geometry = geometry;
    this.timeline = new Timeline(geometry);
    this.#reader = openStoreToLook(this.plan, geometry);
    this.#writer = openStore(this.plan, geometry);
  }

  get storeName(): string {
    return this.#reader.name;
  }

  /** In ascending order. It reads only records that exist, since in some stores a read makes the namespace. */
  async read(wanted: (identity: string) => boolean = () => true): Promise<Reading> {
    const list = this.#reader.identities?.bind(this.#reader);
    if (!list)
      throw invalidOption('This lease was made by an earlier flakepool, which cannot list. Make it with this one.');
    const identities = (await this.#persist(this.#reader, list))
      .filter(wanted)
      .sort((a, b) => Number(BigInt(a) - BigInt(b)));
    const entries = new Map<string, LeaseEntry>();
    let nowMs = wallMs();
    for (let start = 0; start < identities.length; start += mostInOneRead) {
      const batch = identities.slice(start, start + mostInOneRead);
      const { records, storeTimeMs = wallMs() } = await this.send({ op: 'read', identities: batch });
      nowMs = storeTimeMs;
      for (const [index, record] of records.entries()) {
        if (record) entries.set(batch[index], this.#entryOf(batch[index], record, nowMs));
      }
    }
    return { nowMs, entries };
  }

  /** Every record. None is free while the store, which may have lost writes, would make a pool wait. */
  async list(): Promise<{ nowMs: number; entries: LeaseEntry[] } & Quarantine> {
    const { nowMs, entries } = await this.read();
    const quarantine = await this.#persist<Quarantine>(
      this.#writer,
      async () => (await this.#writer.quarantine?.()) ?? {},
    );
    const held = (entry: LeaseEntry): LeaseEntry => (entry.state === 'free' ? { ...entry, state: 'held' } : entry);
    const listed = [...entries.values()];
    return { nowMs, entries: quarantine.quarantinedForMs ? listed.map(held) : listed, ...quarantine };
  }

  /** As stored, in order. None if the store cannot or will not tell: a listing of this namespace does not need them. */
  async otherNamespaces(): Promise<string[]> {
    const list = async () => (await this.#reader.namespaces?.()) ?? [];
    const outcome = await keepAlive(exchange(this.#reader, list, patienceMs));
    const own = escapeNamespace(this.plan.namespace);
    return 'reply' in outcome ? [...new Set(outcome.reply)].filter((name) => name !== own).sort() : [];
  }

  send(request: LeaseRequest): Promise<LeaseReply> {
    const store = request.op === 'read' ? this.#reader : this.#writer;
    return this.#persist(store, () => store.send(request));
  }

  #persist<Answer extends object>(store: RecordStore, call: () => Promise<Answer>): Promise<Answer> {
    const contact = new StoreContact({ storeName: store.name, clock: { monotonicMs }, warn() {} });
    return runSteps(contact.insist<typeof call, Answer>(call), store, call);
  }

  #entryOf(identity: string, record: LeaseRecord, nowMs: number): LeaseEntry {
    const { bits } = this.#geometry;
    const id = BigInt(identity) << BigInt(bits.sequence);
    const valueIn = (name: string) => Number(BigInt.asUintN(bits[name], id >> BigInt(shiftOf(this.#geometry, name))));
    const names = Object.keys(bits).slice(1, -1);
    const { worker: workerId = 0, ...fields } = Object.fromEntries(names.map((name) => [name, valueIn(name)]));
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
    const ttlMs = parseOwner(owner)?.terms?.ttlMs ?? this.plan.ttlMs;
    return boundMs > nowMs + ttlMs + this.#geometry.tickMs + leewayMs ? 'future' : 'held';
  }
}
