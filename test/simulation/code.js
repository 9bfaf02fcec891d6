// The built modules that the simulation runs, loaded from dist/ or from a mutated copy of it.
export const builtDir = new URL('../../dist/', import.meta.url);

const modules = [
  'backfill/minter.js',
  'lease/clients/clear.js',
  'lease/clients/move/move.js',
  'lease/clients/reservation.js',
  'lease/clients/span.js',
  'lease/protocol/store-contact.js',
  'lease/stores/compare-and-set/adapter.js',
  'lease/clients/holder/grant.js',
  'sequence/clock.js',
  'sequence/timeline.js',
  'lease/clients/holder/holder.js',
  'lease/stores/host/store.js',
  'lease/protocol/owner.js',
  'lease/protocol/records.js',
  'lease/protocol/reservation-owner.js',
  'lease/worker-ids.js',
  'pool/memory/control.js',
  'pool/producer/producer.js',
  'pool/reader/dispatcher-link.js',
  'pool/reader/supply.js',
];

export const loadCode = (dir) => loadModules(modules, dir);

/** The exports of all of them, in one object. */
export async function loadModules(paths, dir = builtDir) {
  return Object.assign({}, ...(await Promise.all(paths.map((path) => import(new URL(path, dir).href)))));
}
