import { onTestFinished } from 'vitest';
import { hostLease } from '../../dist/index.js';
import { openPool } from '../../dist/pool/pool.js';
import { limits } from '../../dist/server/limits.js';
import { Listener } from '../../dist/server/listener.js';
import { createHandler } from '../../dist/server/routes.js';
import { ServedPool } from '../../dist/server/served-pool.js';
import { clientOf } from './service.js';

/** The service in the test's own process, with limits, pool options, a clock or a served pool that the command cannot be given. */
export async function serveHere(changes) {
  const pool = openPool({ workerIds: hostLease(), ...changes.pool }, changes.clock?.cells);
  await pool.ready();
  const served = new ServedPool();
  served.open(pool);
  const handler = createHandler({
    served: changes.served ? { use: (call) => call(changes.served) } : served,
    layout: pool.layout,
    log: console.error,
  });
  const listener = new Listener(handler, { ...limits, stopMs: 0, ...changes.limits });
  const { port } = await listener.listen('127.0.0.1', 0, console.error);
  onTestFinished(async () => {
    await listener.stop();
    served.close();
    await pool.close();
  });
  return clientOf(port);
}
