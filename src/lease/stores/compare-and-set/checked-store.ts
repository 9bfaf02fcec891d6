// Calls to a `LeaseStore`, with nothing about the answers taken on trust.
import { outsideRequest } from '../../../async-context.js';
import { invalidOption, show, typeTag } from '../../../checks.js';
import { FlakepoolError } from '../../../errors.js';
import { nextTurn, within } from '../../../waiting.js';
import { reasonOf } from '../../protocol/store-errors.js';
import type { ReadDurability } from '../durability.js';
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
export interface SelectiveStore extends LeaseStore {
  /** Listing a few keys alone keeps a fleet that starts at once cheap. */
  list(namespace: string, keys?: readonly string[]): ReturnType<LeaseStore['list']>;
  /** Those that have a header. */
  namespaces?(): Promise<readonly string[]>;
  readDurability?: ReadDurability;
  /** These two are as a `RecordStore`'s. */
  roomForRecords?(): Promise<number>;
  explainSilence?(): Error | undefined;
  /** How many connections its client has. Further writes would queue there, and each wait out a hung server in turn. */
  readonly connectionLimit?: number;
  /** True of a failure that means there is no room for another entry. */
  isFull?(failure: Error): boolean;
}

/** Turns what a store threw into what the holder is told. */
export type Explain = (error: unknown) => Error;

export const callLimitMs = 5000;
const mostEntries = 200_000;
const entriesPerTurn = 2000;
const longestName = 200;

export function checkStoreShape(where: string, store: unknown): asserts store is LeaseStore {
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
  if (!problem) return;
  throw invalidOption(`${where} takes a store, { name, list, compareAndSet } and perhaps now, but ${problem}.`);
}

export class CheckedStore {
  readonly name: string;
  readonly #store: SelectiveStore;
  readonly #explain: Explain;

  constructor(store: SelectiveStore, explain: Explain = (error) => new Error(reasonOf(error))) {
    this.name = store.name;
    this.#store = store;
    this.#explain = explain;
  }

  async list(namespace: string, keys?: readonly string[]): Promise<Map<string, string>> {
    const listed: unknown = await this.#call('list', () => this.#store.list(namespace, keys));
    const entries = new Map<string, string>();
    let problem: string | undefined;
    // An iterable is the store's code too: it may throw, or never end.
    await this.#call('list', async () => {
      if (typeof listed !== 'object' || listed === null || !(Symbol.iterator in listed)) {
        problem = kindOf(listed);
        return;
      }
      for (const entry of listed as Iterable<unknown>) {
        problem = addEntry(entries, entry);
        if (problem) return;
        if (entries.size % entriesPerTurn === 0) await nextTurn();
      }
    });
    if (problem) throw this.#wrongAnswer('list', problem, 'an iterable of [key, value], both strings, each key once');
    return entries;
  }

  async compareAndSet(namespace: string, key: string, expected: string | undefined, value: string): Promise<boolean> {
    const written = await this.#call('compareAndSet', () => this.#store.compareAndSet(namespace, key, expected, value));
    if (typeof written !== 'boolean') throw this.#wrongAnswer('compareAndSet', kindOf(written), 'true or false');
    return written;
  }

  async now(): Promise<number | undefined> {
    if (!this.#store.now) return undefined;
    const nowMs = await this.#call('now', () => this.#store.now?.());
    if (typeof nowMs === 'number' && isBound(Math.floor(nowMs))) return Math.floor(nowMs);
    throw this.#wrongAnswer('now', kindOf(nowMs), 'a number of Unix milliseconds');
  }

  async namespaces(): Promise<readonly string[]> {
    return (await this.#call('list', () => this.#store.namespaces?.())) ?? [];
  }

  readDurability(): ReturnType<ReadDurability> {
    return this.#call('settings', () => this.#store.readDurability?.());
  }

  async #call<Answer>(method: string, call: () => Answer): Promise<Awaited<Answer>> {
    try {
      // An ORM that finds the caller's transaction by its async context would write a lease that can be rolled back.
      const answered = outsideRequest(async () => ({ answer: await call() }));
      const result = await within(callLimitMs, answered);
      if (result) return result.answer;
    } catch (error) {
      throw this.#explained(method, error);
    }
    throw this.#store.explainSilence?.() ?? new Error(`its ${method} gave no answer within ${callLimitMs} ms`);
  }

  #explained(method: string, error: unknown): Error {
    try {
      return this.#explain(error);
    } catch {
      return new Error(`its ${method} threw something that cannot be read`);
    }
  }

  #wrongAnswer(method: string, answer: string, wanted: string): FlakepoolError {
    return new FlakepoolError(
      'ERR_LEASE_STORE',
      `The ${method} of ${this.name} gave ${answer}, and must resolve to ${wanted}. Correct it, and try it with ` +
        'checkLeaseStore from flakepool/testing.',
    );
  }
}

/** Gives what is wrong with the entry, if anything. */
function addEntry(entries: Map<string, string>, entry: unknown): string | undefined {
  if (!Array.isArray(entry) || entry.length !== 2) return `an entry that is ${kindOf(entry)}`;
  const [key, value] = entry;
  if (typeof key !== 'string') return `a key that is ${kindOf(key)}`;
  if (typeof value !== 'string') return `a value that is ${kindOf(value)}`;
  if (entries.has(key)) return `the key ${show(key)} twice`;
  if (entries.size === mostEntries) return `more than ${mostEntries} entries, which is the limit`;
  entries.set(key, value);
  return undefined;
}

/** Never shows text: a store that answers wrongly could answer with anything. */
function kindOf(answer: unknown): string {
  return typeof answer === 'string' ? 'a string' : show(answer);
}
