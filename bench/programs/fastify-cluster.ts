// Fastify under node:cluster, with a default pool in each process: `fastify-cluster.js PROCESSES`.
// The primary sends its parent a `Listening` for each process, and all stop when the parent disconnects.
import cluster from 'node:cluster';
import type { AddressInfo } from 'node:net';

export interface Listening {
  port: number;
  workerIds: readonly number[];
}

if (cluster.isPrimary) {
  for (let left = Number(process.argv[2]); left > 0; left--) cluster.fork();
  cluster.on('message', (_worker, listening) => process.send?.(listening));
  cluster.on('exit', (_worker, code) => code === 0 || process.exit(1));
  process.on('disconnect', () => cluster.disconnect());
} else {
  const { fastify } = await import('fastify');
  const { createPool, hostLease } = await import('flakepool');
  const pool = await createPool({ workerIds: hostLease() });
  const constant = pool.nextString();
  const schema = { response: { 200: { type: 'object', properties: { id: { type: 'string' } } } } };
  const app = fastify();
  // Paths of one length, so that the requests are as alike as the answers.
  app.get('/mint', { schema }, () => ({ id: pool.nextString() }));
  app.get('/same', { schema }, () => ({ id: constant }));
  app.get('/cpu', () => process.cpuUsage());
  await app.listen({ host: '127.0.0.1', port: 0 });
  const listening: Listening = { port: (app.server.address() as AddressInfo).port, workerIds: pool.workerIds };
  process.send?.(listening);
}
