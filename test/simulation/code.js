// The built modules that the simulation runs, loaded from dist/ or from a mutated copy of it.
export const builtDir = new URL('../../dist/', import.meta.url);

const modules = [
  'lease/holder.js',
  'lease/host-store.js',
  'lease/protocol.js',
  'lease/worker-ids.js',
  'pool/control.js',
  'pool/minter.js',
  'pool/stand-in.js',
  'pool/tenancy.js',
];

export async function loadCode(dir = builtDir) {
  return Object.assign({}, ...(await Promise.all(modules.map((path) => import(new URL(path, dir).href)))));
}
