import { planLease } from '../../dist/lease/lease.js';

/** The lease, with `around(request, send)` in place of its store's `send`, and no way past the event loop. */
export function wrapStore(lease, around) {
  return {
    [Symbol.for('flakepool.lease')](geometry) {
      const plan = planLease(lease, geometry);
      function open(scope) {
        const store = plan.kind.open(scope);
        return {
          name: store.name,
          mostInOneWrite: store.mostInOneWrite,
          send: async (request) => around(request, (sent) => store.send(sent)),
        };
      }
      return { ...plan, kind: { ...plan.kind, open } };
    },
  };
}
