/** A right `LeaseStore` in memory. `calls` counts what it is asked, and `entriesOf` gives a namespace's live map. */
export function mapStore(overrides = {}) {
  const namespaces = new Map();
  const entriesOf = (namespace) => namespaces.get(namespace) ?? namespaces.set(namespace, new Map()).get(namespace);
  const calls = { list: 0, compareAndSet: 0 };
  return {
    name: 'the test store',
    calls,
    entriesOf,
    async list(namespace) {
      calls.list++;
      return new Map(entriesOf(namespace));
    },
    async compareAndSet(namespace, key, expected, value) {
      calls.compareAndSet++;
      if (entriesOf(namespace).get(key) !== expected) return false;
      entriesOf(namespace).set(key, value);
      return true;
    },
    ...overrides,
  };
}
