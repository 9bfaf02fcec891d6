// Leases on a `LeaseStore`: drives the adapter on the event loop.
import { FlakepoolError } from '../../../errors.js';
import { monotonicMs } from '../../../time.js';
import { Alarm, nextTurn } from '../../../waiting.js';
import { defineLease, escapeNamespace, type Lease, type LeaseOptions, type StoreKind } from '../../lease.js';
import type { LeaseReply, LeaseRequest, LeaseScope, RecordStore } from '../../protocol/records.js';
import { watchDurability } from '../durability.js';
import { checkNewNamespace, isDefaultNamespace } from '../header.js';
import { Adapter, type AdapterStep, type AdapterSteps, type Answer, type Write, type WriteOutcome } from './adapter.js';
import { checked, type LeaseStore, type SelectiveStore, usersStore } from './checked-store.js';

/** Fewer than the ten connections that most clients' pools have, which the application needs too. */
const mostWritesAtOnce = 8;
const mostKeysSelected = 100;
/** After this a store that was full is tried again, since its limit may have been raised. */
const fullForMs = 5000;

/** Keeps apart the pools that share the entries of `store`. */
export function customLease(store: LeaseStore, options: LeaseOptions = {}): Lease {
  // Its name is all that a store shows of where it is, and a module that is loaded again makes a new object.
  return defineLease(adaptedKind('customLease', usersStore('customLease', store), store.name), options);
}

export function adaptedKind(name: string, store: SelectiveStore, place: unknown): StoreKind {
  return { name, place, open: (scope) => adaptedStore(store, scope) };
}

export function adaptedStore(store: SelectiveStore, scope: LeaseScope): RecordStore {
  const { name, explainSilence } = store;
  const { list, compareAndSet, now, call } = checked(store);
  const adapter = new Adapter(name, scope);
  const namespace = escapeNamespace(scope.namespace);
  const durability = watchDurability(() => call('settings', () => store.readDurability?.() ?? {}));
  const namespaces = () => call('list', () => store.namespaces?.() ?? []);
  let lastFull: { readonly error: FlakepoolError; readonly untilMs: number } | undefined;
  const whyFull = () => (lastFull && monotonicMs() < lastFull.untilMs ? lastFull.error : undefined);

  async function send(request: LeaseRequest): Promise<LeaseReply> {
    const { op } = request;
    if (op !== 'read' && !adapter.hasHeader && isDefaultNamespace(scope)) checkNewNamespace(scope, await namespaces());
    const reply = await drive(adapter.apply(request)).catch((error) => {
      // The first take that finds the store full gets what has a record already. One that asks for more again fails.
      const isFull = error instanceof FlakepoolError && store.fullMessage?.test(error.message);
      if (op !== 'take' || !isFull || whyFull()) throw error;
      lastFull = { error, untilMs: monotonicMs() + fullForMs };
      return drive(adapter.apply(request, false));
    });
    const storeTimeMs = op === 'read' ? await now() : undefined;
    const roomForRecords = 'countsRoom' in request ? await store.roomForRecords?.() : undefined;
    return { ...reply, storeTimeMs, roomForRecords, full: whyFull(), ...(await durability()) };
  }

  async function drive<Result>(steps: AdapterSteps<Result>): Promise<Result> {
    let step = steps.next();
    while (!step.done) step = steps.next(await answer(step.value));
    // A store that answers at once would otherwise let a holder that keeps asking starve the event loop.
    await nextTurn();
    return step.value;
  }

  async function answer(step: AdapterStep): Promise<Answer> {
    if ('writes' in step) return writeAll(step.writes);
    if ('waitMs' in step) return void (await new Alarm().sleep(step.waitMs));
    return list(namespace, step.list !== 'all' && step.list.length <= mostKeysSelected ? step.list : undefined);
  }

  /** After one write has failed, no other is begun. */
  async function writeAll(writes: readonly Write[]): Promise<WriteOutcome[]> {
    const outcomes: WriteOutcome[] = [];
    const queue = writes.entries();
    let failure: Error | undefined;
    const fail = (error: Error) => (failure = error);
    async function writeInTurn() {
      for (const [index, { key, expected, value }] of queue) {
        outcomes[index] = failure ?? (await compareAndSet(namespace, key, expected, value).catch(fail));
      }
    }
    const length = Math.min(mostWritesAtOnce, store.connectionLimit || mostWritesAtOnce);
    await Promise.all(Array.from({ length }, writeInTurn));
    return outcomes;
  }

  const identities = () => drive(adapter.identities());
  return { name, mostInOneWrite: 32, send, identities, namespaces, explainSilence };
}
