import { Alarm, nextTurn } from '../../waiting.js';
import { defineLease, escapeNamespace, type Lease, type LeaseOptions, networkTtlMs } from '../lease.js';
import type { LeaseReply, LeaseRequest, LeaseScope, RecordStore } from '../protocol.js';
import { Adapter, type Answer, type Step, type Steps, type Write, type WriteOutcome } from './adapter.js';
import { CheckedStore, checkStoreShape, type Explain, type LeaseStore, type SelectiveStore } from './checked-store.js';

/** A lease function that is built on the adapter. */
interface AdaptedKind {
  readonly name: string;
  readonly store: SelectiveStore;
  /** Default: true. A user's `list` is given the namespace and nothing else. */
  readonly selective?: boolean;
  readonly place: unknown;
  readonly explain?: Explain;
  readonly extraOptions?: readonly string[];
}

/** Fewer than the ten connections that most clients' pools have, which the application needs too. */
const mostWritesAtOnce = 8;
const mostKeysSelected = 100;

/** Keeps apart the pools that share the entries of `store`. */
export function customLease(store: LeaseStore, options: LeaseOptions = {}): Lease {
  checkStoreShape('customLease', store);
  // Its name is all that a store shows of where it is, and a module that is loaded again makes a new object.
  return adaptedLease({ name: 'customLease', store, place: store.name, selective: false }, options);
}

export function adaptedLease({ store, explain, selective = true, ...kind }: AdaptedKind, options: LeaseOptions): Lease {
  const checked = new CheckedStore(store, explain);
  return defineLease(
    { ...kind, defaultTtlMs: networkTtlMs, open: (scope) => new AdaptedStore(checked, scope, selective) },
    options,
  );
}

/** Drives the adapter on the event loop. */
class AdaptedStore implements RecordStore {
  readonly name: string;
  readonly #store: CheckedStore;
  readonly #adapter: Adapter;
  readonly #namespace: string;
  readonly #selective: boolean;

  constructor(store: CheckedStore, scope: LeaseScope, selective: boolean) {
    this.name = store.name;
    this.#store = store;
    this.#adapter = new Adapter(store.name, scope);
    this.#namespace = escapeNamespace(scope.namespace);
    this.#selective = selective;
  }

  async send(request: LeaseRequest): Promise<LeaseReply> {
    const reply = await this.#drive(this.#adapter.apply(request));
    return request.op === 'read' ? { ...reply, storeTimeMs: await this.#store.now() } : reply;
  }

  identities(): Promise<string[]> {
    return this.#drive(this.#adapter.identities());
  }

  async #drive<Result>(steps: Steps<Result>): Promise<Result> {
    for (let step = steps.next(); ; step = steps.next(await this.#answer(step.value))) {
      if (!step.done) continue;
      // A store that answers at once would otherwise let a holder that keeps asking starve the event loop.
      await nextTurn();
      return step.value;
    }
  }

  async #answer(step: Step): Promise<Answer> {
    if ('list' in step) return this.#list(step.list);
    if ('writes' in step) return this.#writeAll(step.writes);
    await new Alarm().sleep(step.waitMs);
    return undefined;
  }

  #list(keys: readonly string[] | 'all'): Promise<Answer> {
    const selects = this.#selective && keys !== 'all' && keys.length <= mostKeysSelected;
    return selects ? this.#store.list(this.#namespace, keys) : this.#store.list(this.#namespace);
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
    await Promise.all(Array.from({ length: mostWritesAtOnce }, writeInTurn));
    return outcomes;
  }
}
