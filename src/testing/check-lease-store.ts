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
import { Alarm, keepAlive, TimeLimit } from '../waiting.js';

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
    const trial = new Trial(calls);
    const namespace = `flakepool-check-${randomBytes(8).toString('hex')}-`;
    await keepAlive(check(trial, namespace).then(() => trial.expectLists())).catch((error) => {
      throw new FlakepoolError('ERR_LEASE_STORE', `${store.name} fails the check that ${rule}: ${reasonOf(error)}.`);
    });
  }
}

/** `namespace` is new, and a rule may add to its end. */
const rules: Record<string, (trial: Trial, namespace: string) => Promise<void>> = {
  async 'compareAndSet writes only over the expected value'(trial, namespace) {
    // These expectations are wrong or right for a missing entry, and then for one that exists.
    for (const expected of ['a', '', undefined, undefined, 'b', 'A', 'a']) {
      for (const value of ['a', 'b', 'c']) await trial.write(namespace, '1', expected, value);
    }
  },

  async 'namespaces are kept apart'(trial, namespace) {
    // As a prefix, a pattern, a joined key, a collation or a short column would confuse them.
    const long = 'x'.repeat(longest.namespace - namespace.length - 1);
    const names = ['', '1', 'a', 'A', '_', '%', '%41', `${long}1`, `${long}2`].map((end) => namespace + end);
    for (const [index, name] of names.entries()) {
      for (const key of ['1', '11']) await trial.write(name, key, undefined, `${key} of namespace ${index}`);
    }
    for (const [index, name] of [...names, `${namespace}unused`].entries()) {
      await trial.write(name, '1', `1 of namespace ${(index + 1) % names.length}`, 'mixed');
    }
  },

  async 'keys and values are kept exactly'(trial, namespace) {
    const longValue = (end: string) => end.padStart(longest.value, 'x');
    const keys = ['0', 'layout', '1'.padStart(longest.key, '4'), '2'.padStart(longest.key, '4')];
    const values = ['{ "z":null, "a":"%_\\\\\'$1?" }', '007', longValue('1'), longValue('1')];
    for (const [index, key] of keys.entries()) await trial.write(namespace, key, undefined, values[index]);
    await trial.write(namespace, keys[2], longValue('2'), 'a long value that differs at its end was matched');
    await trial.write(namespace, keys[2], longValue('1'), 'a long value was matched');
  },

  async 'compareAndSet is atomic'(trial, namespace) {
    // The first race for each key creates it, and the second replaces its value.
    for (let race = 0; race < 2 * races; race++) await trial.race(namespace, String(race % races));
  },

  async 'list gives every entry, however many are written at once'(trial, namespace) {
    for (let start = 0; start < manyEntries; start += rivals) {
      const keys = Array.from({ length: rivals }, (_, rival) => String(start + rival));
      await Promise.all(keys.map((key) => trial.write(namespace, key, undefined, `value ${key}`)));
    }
  },

  async 'now gives Unix milliseconds'({ store }) {
    const askedAtMs = wallMs();
    const nowMs = (await store.now()) ?? askedAtMs;
    if (nowMs >= askedAtMs - greatestSkewMs && nowMs <= wallMs() + greatestSkewMs) return;
    throw new Error(`it gave ${nowMs} when this machine's clock read ${askedAtMs}`);
  },
};

/** Calls a store, and throws where it differs from the maps that are kept here. */
class Trial {
  readonly #namespaces = new Map<string, Map<string, string>>();

  constructor(readonly store: CheckedStore) {}

  async write(namespace: string, key: string, expected: string | undefined, value: string): Promise<void> {
    const stored = this.#entriesOf(namespace).get(key);
    const written = await this.store.compareAndSet(namespace, key, expected, value);
    if (written) this.#entriesOf(namespace).set(key, value);
    if (written === (stored === expected)) return;
    const state = stored === undefined ? 'no entry' : `${show(stored)} stored`;
    const place = `the key ${show(key)} of ${show(namespace)}`;
    throw new Error(
      `with ${state}, expecting ${show(expected)} and writing ${show(value)} gave ${written} for ${place}`,
    );
  }

  async race(namespace: string, key: string): Promise<void> {
    const expected = this.#entriesOf(namespace).get(key);
    const values = Array.from({ length: rivals }, (_, rival) => `${rival} after ${expected ?? 'nothing'}`);
    const written = await Promise.all(values.map((value) => this.store.compareAndSet(namespace, key, expected, value)));
    const winners = values.filter((_, rival) => written[rival]);
    const goal = expected === undefined ? 'create one key' : 'replace one value';
    if (winners.length !== 1) throw new Error(`of ${rivals} calls that raced to ${goal}, ${winners.length} gave true`);
    this.#entriesOf(namespace).set(key, winners[0]);
  }

  /** A list may be stale, so it is given time to come right. */
  async expectLists(): Promise<void> {
    for (const [namespace, wanted] of this.#namespaces) {
      for (const limit = new TimeLimit(staleLimitMs); ; await new Alarm().sleep(50)) {
        const listed = await this.store.list(namespace);
        const key = [...wanted.keys(), ...listed.keys()].find((key) => listed.get(key) !== wanted.get(key));
        if (key === undefined) break;
        if (limit.leftMs() > 0) continue;
        const [given, right] = [listed, wanted].map((map) => (map.has(key) ? show(map.get(key)) : 'nothing'));
        throw new Error(`after ${staleLimitMs / 1000} s, list gave ${given} for the key ${show(key)}, not ${right}`);
      }
    }
  }

  #entriesOf(namespace: string): Map<string, string> {
    const entries = this.#namespaces.get(namespace) ?? new Map<string, string>();
    this.#namespaces.set(namespace, entries);
    return entries;
  }
}
