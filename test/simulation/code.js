// The built modules that the simulation runs, loaded from dist/ or from a mutated copy of it.
export const builtDir = new URL('../../dist/', import.meta.url);

const modules = [
  'lease/holder.js',
  'lease/host/store.js',
  'lease/owner.js',
  'lease/protocol.js',
  'lease/reservation.js',
  'lease/worker-ids.js',
  'pool/memory/control.js',
  'pool/producer/producer.js',
  'pool/reader/dispatcher-link.js',
  'pool/reader/merger.js',
  'pool/dispatcher/lease-holder.js',
];

export async function loadCode(dir = builtDir) {
  return Object.assign({}, ...(await Promise.all(modules.map((path) => import(new URL(path, dir).href)))));
}
