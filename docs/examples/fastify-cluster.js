// A Fastify server in two processes, each with a pool of its own.
//
//   node docs/examples/fastify-cluster.js
//   curl -X POST http://127.0.0.1:3000/orders
import cluster from 'node:cluster';
import Fastify from 'fastify';
import { createPool, storeLease } from 'flakepool';

function onStop(stop) {
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, stop);
}

if (cluster.isPrimary) {
  const workers = [cluster.fork(), cluster.fork()];
  cluster.on('listening', (_worker, { port }) => console.log(`Listening on http://127.0.0.1:${port}`));
  cluster.on('exit', (_worker, code) => {
    if (code !== 0) process.exitCode = 1;
  });
  onStop(() => {
    for (const worker of workers) worker.process.kill();
  });
} else {
  // The same settings in every process: the lease gives each a different worker ID.
  const pool = await createPool({ workerIds: storeLease({ count: 1 }) });
  const app = Fastify();
  // A string, because a JSON number would lose digits.
  app.post('/orders', async () => ({ id: pool.nextString() }));
  // Runs once the requests in flight have been answered.
  app.addHook('onClose', () => pool.close());

  onStop(async () => {
    await app.close();
    cluster.worker.disconnect();
  });
  await app.listen({ host: '127.0.0.1', port: Number(process.env.PORT ?? 3000) });
}
