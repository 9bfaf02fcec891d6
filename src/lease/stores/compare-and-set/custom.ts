import { FlakepoolError } from '../../../errors.js';
import { monotonicMs } from '../../../time.js';
import { Alarm, nextTurn } from '../../../waiting.js';
import { defineLease, escapeNamespace, type Lease, type LeaseOptions, networkTtlMs } from '../../lease.js';
import type { LeaseReply, LeaseRequest, LeaseScope, RecordStore } from '../../protocol/records.js';
import { DurabilityWatch } from '../durability.js';
import { checkNewNamespace, isDefaultNamespace } from '../header.js';
import { Adapter, type AdapterStep, type AdapterSteps, type Answer, type Write, type WriteOutcome } from './adapter.js';
import { CheckedStore, checkStoreShape, type Explain, type LeaseStore, type SelectiveStore } from './checked-store.js';

/** A lease function that is built on the adapter. */
interface AdaptedKind {
  readonly name: string;
  readonly store: SelectiveStore;
  readonly place: unknown;
  readonly explain?: Explain;
  readonly extraOptions?: readonly string[];
}

/** Fewer than the ten connections that most clients' pools have, which the application needs too. */
const mostWritesAtOnce = 8;
const mostKeysSelected = 100;
/** After this a store that was full is tried again, since its limit may have been raised. */
const fullForMs = 5000;

/** Keeps apart the pools that share the entries of `store`. */
export function customLease(store: LeaseStore, options: LeaseOptions = {}): Lease {
  checkStoreShape('customLease', store);
  // It is asked for nothing beyond its contract, whatever other members or parameters it has.
  const plain: SelectiveStore = {
    name: store.name,
    list: (namespace) => store.list(namespace),
    compareAndSet: (...write) => store.compareAndSet(...write),
    now: store.now?.bind(store),
  };
  // Its name is all that a store shows of where it is, and a module that is loaded again makes a new object.
  return adaptedLease({ name: 'customLease', store: plain, place: store.name }, options);
}

export function adaptedLease({ store, explain, ...kind }: AdaptedKind, options: LeaseOptions): Lease {
  const checked = new CheckedStore(store, explain);
  return defineLease(
    { ...kind, defaultTtlMs: networkTtlMs, open: (scope) => new AdaptedStore(checked, store, scope) },
    options,
  );
}

/** Drives the adapter on the event loop. */
class AdaptedStore implements RecordStore {
  readonly name: string;
  readonly mostInOneWrite = 32;
  readonly #store: CheckedStore;
  readonly #adapter: Adapter;
  readonly #scope: LeaseScope;
  readonly #namespace: string;
  readonly #extras: SelectiveStore;
  readonly #durability: DurabilityWatch;
  readonly roomForRecords: RecordStore['roomForRecords'];
  #full: { readonly error: FlakepoolError; readonly untilMs: number } | undefined;

  constructor(store: CheckedStore, extras: SelectiveStore, scope: LeaseScope) {
    this.name = store.name;
    this.#store = store;
    this.#adapter = new Adapter(store.name, scope);
    this.#scope = scope;
    this.#namespace = escapeNamespace(scope.namespace);
    this.#extras = extras;
    this.#durability = new DurabilityWatch(store.name, () => store.readDurability());
    this.roomForRecords = extras.roomForRecords;
  }

  async send(request: LeaseRequest): Promise<LeaseReply> {
    if (request.op !== 'read' && !this.#adapter.hasHeader && isDefaultNamespace(this.#scope)) {
      checkNewNamespace(this.#scope, await this.namespaces());
    }
    const reply = await (request.op === 'take' ? this.#take(request) : this.#drive(this.#adapter.apply(request)));
    const ofRead = request.op === 'read' && { storeTimeMs: await this.#store.now(), ...this.#fullness() };
    return { ...reply, ...ofRead, ...(await this.#durability.report()) };
  }

  identities(): Promise<string[]> {
    return this.#drive(this.#adapter.identities());
  }

  namespaces(): Promise<readonly string[]> {
    return this.#store.namespaces();
  }

  explainSilence(): Error | undefined {
    return this.#extras.explainSilence?.();
  }

  /** The first take that finds the store full gets what has a record already. One that asks for more again fails. */
  async #take(request: Extract<LeaseRequest, { op: 'take' }>): Promise<LeaseReply> {
    try {
      return await this.#drive(this.#adapter.apply(request));
    } catch (error) {
      if (!(error instanceof FlakepoolError && this.#extras.isFull?.(error)) || this.#fullness()) throw error;
      this.#full = { error, untilMs: monotonicMs() + fullForMs };
    }
    const listed = await this.#drive(this.#adapter.apply({ op: 'read', identities: request.identities }));
    const hasRecord = (_: unknown, index: number) => listed.records[index];
    const [identities, found] = [request.identities.filter(hasRecord), request.found.filter(hasRecord)];
    const { records } = await this.#drive(this.#adapter.apply({ ...request, identities, found }));
    return {
      records: request.identities.map((identity) => records[identities.indexOf(identity)]),
      ...this.#fullness(),
    };
  }

  #fullness(): { full: FlakepoolError } | undefined {
    return this.#full && monotonicMs() < this.#full.untilMs ? { full: this.#full.error } : undefined;
  }

  async #drive<Result>(steps: AdapterSteps<Result>): Promise<Result> {
    for (let step = steps.next(); ; step = steps.next(await this.#answer(step.value))) {
      if (!step.done) continue;
      // A store that answers at once would otherwise let a holder that keeps asking starve the event loop.
      await nextTurn();
      return step.value;
    }
  }

  async #answer(step: AdapterStep): Promise<Answer> {
    if ('list' in step) return this.#list(step.list);
    if ('writes' in step) return this.#writeAll(step.writes);
    await new Alarm().sleep(step.waitMs);
    return undefined;
  }

  #list(keys: readonly string[] | 'all'): Promise<Answer> {
    return this.#store.list(this.#namespace, keys !== 'all' && keys.length <= mostKeysSelected ? keys : undefined);
  }

  /** After one write has failed, no other is begun. */
  async #writeAll(writes: readonly Write[]): Promise<WriteOutcome[]> {
    const outcomes: WriteOutcome[] = [];
    const queue = writes.entries();
    let failure: Error | undefined;
    const fail = (error: Error) => (failure = error);
    const writeInTurn = async () => {
      for (const [index, { key, expected, value }] of queue) {
        outcomes[index] =
          failure ?? (await this.#store.compareAndSet(this.#namespace, key, expected, value).catch(fail));
      }
    };
    const length = Math.min(mostWritesAtOnce, this.#extras.connectionLimit || mostWritesAtOnce);
    await Promise.all(Array.from({ length }, writeInTurn));
    return outcomes;
  }
}
