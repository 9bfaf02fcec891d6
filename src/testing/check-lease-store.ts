// Tries a `LeaseStore` against its contract. It uses no test runner and no timer that one could fake.
import { randomBytes } from 'node:crypto';
import { show } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import { greatestSkewMs } from '../lease/protocol/records.js';
import { reasonOf } from '../lease/protocol/store-errors.js';
import {
  type CheckedStore,
  checked,
  type LeaseStore,
  usersStore,
} from '../lease/stores/compare-and-set/checked-store.js';
import { wallMs } from '../time.js';
import { Alarm, keepAlive, Stopwatch } from '../waiting.js';

/** `namespace` is new, and the check may add to its end. */
type Check = (store: CheckedStore, namespace: string) => Promise<void>;

const longest = { namespace: 192, key: 19, value: 512 };
const staleLimitMs = 5000;
const rivals = 8;
const races = 10;
/** More than the page that clients and proxies often stop at. */
const manyEntries = 1100;

/**
 * Rejects with `ERR_LEASE_STORE` if the store breaks the contract of `customLease`. It cannot see whether writes are
 * durable. It leaves entries behind, in new namespaces that begin with `flakepool-check-`.
 */
export async function checkLeaseStore(store: LeaseStore): Promise<void> {
  const calls = checked(usersStore('checkLeaseStore', store));
  for (const [rule, check] of Object.entries(rules)) {
    await keepAlive(check(calls, `flakepool-check-${randomBytes(8).toString('hex')}-`)).catch((error) => {
      const message = `${store.name} fails the check that ${rule}: ${reasonOf(error)}.`;
      throw new FlakepoolError('ERR_LEASE_STORE', message);
    });
  }
}

const rules: Record<string, Check> = {
  async 'compareAndSet writes only over the expected value'(store, namespace) {
    const steps: [expected: string | undefined, value: string, written: boolean][] = [
      ['a', 'b', false],
      ['', 'b', false],
      [undefined, 'a', true],
      [undefined, 'b', false],
      [undefined, 'a', false],
      ['b', 'c', false],
      ['b', 'a', false],
      ['A', 'c', false],
      ['a', 'a', true],
      ['a', 'b', true],
      ['a', 'c', false],
    ];
    let stored: string | undefined;
    for (const [expected, value, written] of steps) {
      if ((await store.compareAndSet(namespace, '1', expected, value)) !== written) {
        const state = stored === undefined ? 'no entry' : `${show(stored)} stored`;
        throw new Error(`with ${state}, expecting ${show(expected)} and writing ${show(value)} gave ${!written}`);
      }
      if (written) stored = value;
    }
    await expectList(store, namespace, [['1', 'b']]);
  },

  async 'namespaces are kept apart'(store, namespace) {
    // As a prefix, a pattern, a joined key, a collation or a short column would confuse them.
    const long = 'x'.repeat(longest.namespace - namespace.length - 1);
    const names = ['', '1', 'a', 'A', '_', '%', '%41', `${long}1`, `${long}2`].map((end) => namespace + end);
    const entriesOf = (index: number) => ['1', '11'].map((key): Pair => [key, `${key} of namespace ${index}`]);
    for (const [index, name] of names.entries()) await createAll(store, name, entriesOf(index));
    for (const [index, name] of names.entries()) {
      const [[key, othersValue]] = entriesOf((index + 1) % names.length);
      if (await store.compareAndSet(name, key, othersValue, 'mixed')) {
        throw new Error("compareAndSet matched another namespace's value");
      }
      await expectList(store, name, entriesOf(index));
    }
    await expectList(store, `${namespace}unused`, []);
  },

  async 'keys and values are kept exactly'(store, namespace) {
    const json = '{ "z":null, "a":"%_\\\\\'$1?" }';
    const longValue = (end: string) => end.padStart(longest.value, 'x');
    const keys = ['0', 'layout', '1'.padStart(longest.key, '4'), '2'.padStart(longest.key, '4')];
    const entries = [json, '007', longValue('1'), longValue('1')].map((value, index): Pair => [keys[index], value]);
    await createAll(store, namespace, entries);
    if (await store.compareAndSet(namespace, keys[2], longValue('2'), 'cut')) {
      throw new Error('compareAndSet matched a long value that differs at its end');
    }
    entries[2] = [keys[2], 'replaced'];
    if (!(await store.compareAndSet(namespace, keys[2], longValue('1'), 'replaced'))) {
      throw new Error('compareAndSet did not match a long value');
    }
    await expectList(store, namespace, entries);
  },

  async 'compareAndSet is atomic'(store, namespace) {
    const winners: Pair[] = [];
    for (let race = 0; race < races; race++) {
      const key = String(race);
      const created = await soleWinner(store, namespace, key, undefined);
      winners.push([key, await soleWinner(store, namespace, key, created)]);
    }
    await expectList(store, namespace, winners);
  },

  async 'list gives every entry, however many are written at once'(store, namespace) {
    const entries = Array.from({ length: manyEntries }, (_, key): Pair => [String(key), `value ${key}`]);
    await createAll(store, namespace, entries);
    await expectList(store, namespace, entries);
  },

  async 'now gives Unix milliseconds'(store) {
    const askedAtMs = wallMs();
    const nowMs = (await store.now()) ?? askedAtMs;
    if (nowMs >= askedAtMs - greatestSkewMs && nowMs <= wallMs() + greatestSkewMs) return;
    throw new Error(`it gave ${nowMs} when this machine's clock read ${askedAtMs}`);
  },
};

type Pair = readonly [key: string, value: string];

async function createAll(store: CheckedStore, namespace: string, entries: readonly Pair[]): Promise<void> {
  const create = async ([key, value]: Pair) => {
    if (await store.compareAndSet(namespace, key, undefined, value)) return;
    throw new Error(`the new key ${show(key)} could not be created in ${show(namespace)}`);
  };
  for (let start = 0; start < entries.length; start += rivals) {
    await Promise.all(entries.slice(start, start + rivals).map(create));
  }
}

/** Gives the value of the one rival that replaced `expected`. */
async function soleWinner(store: CheckedStore, namespace: string, key: string, expected?: string): Promise<string> {
  const values = Array.from({ length: rivals }, (_, rival) => `${rival} after ${expected ?? 'nothing'}`);
  const written = await Promise.all(values.map((value) => store.compareAndSet(namespace, key, expected, value)));
  const winners = values.filter((_, rival) => written[rival]);
  if (winners.length === 1) return winners[0];
  const goal = expected === undefined ? 'create one key' : 'replace one value';
  throw new Error(`of ${rivals} calls that raced to ${goal}, ${winners.length} gave true`);
}

/** A list may be stale, so it is given time to come right. */
async function expectList(store: CheckedStore, namespace: string, entries: readonly Pair[]): Promise<void> {
  const wanted = new Map(entries);
  for (const stopwatch = new Stopwatch(); ; await new Alarm().sleep(50)) {
    const listed = await store.list(namespace);
    const key = [...wanted.keys(), ...listed.keys()].find((key) => listed.get(key) !== wanted.get(key));
    if (key === undefined) return;
    if (stopwatch.elapsedMs() < staleLimitMs) continue;
    const [given, right] = [listed, wanted].map((map) => (map.has(key) ? show(map.get(key)) : 'nothing'));
    throw new Error(`after ${staleLimitMs / 1000} s, list gave ${given} for the key ${show(key)}, not ${right}`);
  }
}
