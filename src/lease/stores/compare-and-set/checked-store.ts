// Calls to a `LeaseStore`, with nothing about the answers taken on trust.
import { outsideRequest } from '../../../async-context.js';
import { invalidOption, show, typeTag } from '../../../checks.js';
import { FlakepoolError } from '../../../errors.js';
import { nextTurn, within } from '../../../waiting.js';
import type { RecordStore } from '../../protocol/records.js';
import { reasonOf } from '../../protocol/store-errors.js';
import { type Advice, withAdvice } from '../advice.js';
import type { Durability } from '../durability.js';
import { isBound } from '../header.js';

/** What `customLease` needs of a store. All its text is ASCII, and is compared exactly. */
export interface LeaseStore {
  /** For messages. */
  name: string;
  /** Every entry of the namespace. It may be stale. */
  list(namespace: string): Promise<Iterable<[key: string, value: string]>>;
  /** Atomic, and durable before it resolves to true. `expected` is undefined for a key that must not exist. */
  compareAndSet(namespace: string, key: string, expected: string | undefined, value: string): Promise<boolean>;
  /** The store's clock in Unix milliseconds, if it has one. */
  now?(): Promise<number>;
}

/** What the stores of this package offer beyond that. */
export interface SelectiveStore extends LeaseStore, Pick<RecordStore, 'namespaces' | 'explainSilence'> {
  /** Listing a few keys alone keeps a fleet that starts at once cheap. */
  list(namespace: string, keys?: readonly string[]): ReturnType<LeaseStore['list']>;
  roomForRecords?(): Promise<number>;
  readDurability?(): Promise<Durability>;
  /** For its client's errors. */
  readonly advice?: readonly Advice[];
  /** How many connections its client has. Further writes would queue there, and each wait out a hung server in turn. */
  readonly connectionLimit?: number;
  /** Matches the failure that means there is no room for another entry. */
  readonly fullMessage?: RegExp;
}

export const callLimitMs = 5000;
const mostEntries = 200_000;
const entriesPerTurn = 2000;
const longestName = 200;

/** A user's store is asked for nothing beyond its contract, whatever other members or parameters it has. */
export function usersStore(where: string, store: LeaseStore): SelectiveStore {
  const { name, list, compareAndSet, now } = Object(store);
  const problem = [
    typeof store === 'string' && 'this is a string',
    typeTag(store) === 'Promise' && 'this is a promise, which must be awaited first',
    Object(store) !== store && `this is ${show(store)}`,
    typeof list !== 'function' && 'its list is not a function',
    typeof compareAndSet !== 'function' && 'its compareAndSet is not a function',
    now !== undefined && typeof now !== 'function' && 'its now is not a function',
    !(typeof name === 'string' && name !== '' && name.length <= longestName) &&
      `its name is not text of 1 to ${longestName} characters`,
  ].find(Boolean);
  if (problem)
    throw invalidOption(`${where} takes a store, { name, list, compareAndSet } and perhaps now, but ${problem}.`);
  return {
    name,
    list: (namespace) => store.list(namespace),
    compareAndSet: (...write) => store.compareAndSet(...write),
    now: now?.bind(store),
  };
}

export type CheckedStore = ReturnType<typeof checked>;

export function checked(store: SelectiveStore) {
  async function list(namespace: string, keys?: readonly string[]): Promise<Map<string, string>> {
    // An iterable is the store's code too: it may throw, or never end.
    const entries = await call('list', async () => entriesIn(await store.list(namespace, keys)));
    if (typeof entries !== 'string') return entries;
    throw wrongAnswer('list', entries, 'an iterable of [key, value], both strings, each key once');
  }

  async function compareAndSet(...write: Parameters<LeaseStore['compareAndSet']>): Promise<boolean> {
    const written = await call('compareAndSet', () => store.compareAndSet(...write));
    if (typeof written !== 'boolean') throw wrongAnswer('compareAndSet', kindOf(written), 'true or false');
    return written;
  }

  async function now(): Promise<number | undefined> {
    if (!store.now) return undefined;
    const nowMs = await call('now', () => store.now?.());
    if (typeof nowMs === 'number' && isBound(Math.floor(nowMs))) return Math.floor(nowMs);
    throw wrongAnswer('now', kindOf(nowMs), 'a number of Unix milliseconds');
  }

  /** Limits the wait, and turns what the store throws into what the holder is told. */
  async function call<Answer>(method: string, ask: () => Answer): Promise<Awaited<Answer>> {
    try {
      // An ORM that finds the caller's transaction by its async context would write a lease that can be rolled back.
      const answered = outsideRequest(async () => ({ answer: await ask() }));
      const result = await within(callLimitMs, answered);
      if (result) return result.answer;
    } catch (error) {
      throw explained(method, error);
    }
    throw store.explainSilence?.() ?? new Error(`its ${method} gave no answer within ${callLimitMs} ms`);
  }

  function explained(method: string, error: unknown): Error {
    try {
      return store.advice ? withAdvice(store.name, store.advice, error) : new Error(reasonOf(error));
    } catch {
      return new Error(`its ${method} threw something that cannot be read`);
    }
  }

  function wrongAnswer(method: string, answer: string, wanted: string): FlakepoolError {
    return new FlakepoolError(
      'ERR_LEASE_STORE',
      `The ${method} of ${store.name} gave ${answer}, and must resolve to ${wanted}. Correct it, and try it with ` +
        'checkLeaseStore from flakepool/testing.',
    );
  }

  return { list, compareAndSet, now, call };
}

/** Gives text for an answer that is wrong, which says what it was. */
async function entriesIn(listed: unknown): Promise<Map<string, string> | string> {
  if (typeof listed !== 'object' || listed === null || !(Symbol.iterator in listed)) return kindOf(listed);
  const entries = new Map<string, string>();
  for (const entry of listed as Iterable<unknown>) {
    if (!Array.isArray(entry) || entry.length !== 2) return `an entry that is ${kindOf(entry)}`;
    const [key, value] = entry;
    if (typeof key !== 'string') return `a key that is ${kindOf(key)}`;
    if (typeof value !== 'string') return `a value that is ${kindOf(value)}`;
    if (entries.has(key)) return `the key ${show(key)} twice`;
    if (entries.size === mostEntries) return `more than ${mostEntries} entries, which is the limit`;
    entries.set(key, value);
    if (entries.size % entriesPerTurn === 0) await nextTurn();
  }
  return entries;
}

/** Never shows text: a store that answers wrongly could answer with anything. */
function kindOf(answer: unknown): string {
  return typeof answer === 'string' ? 'a string' : show(answer);
}
