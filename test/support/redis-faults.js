// Ways in which a real Redis loses writes, for the tests and the soak.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, startRedis } from './servers.js';

/** Has the server run out of memory and evict every key. */
export async function evictAll(server) {
  await server.cli('config', 'set', 'maxmemory-policy', 'allkeys-random', 'maxmemory', '1');
  while ((await server.cli('dbsize')) !== '0') await sleep(10);
  await server.cli('config', 'set', 'maxmemory', '0');
}

/** A primary and its replica behind one address, `url`, as a managed service offers them. */
export async function startRedisPair() {
  const args = ['--repl-diskless-sync-delay', '0'];
  let [primary, replica] = await Promise.all([startRedis({ args }), startRedis({ args })]);
  const sockets = new Set();
  const address = createServer((client) => {
    const upstream = connect(primary.port, '127.0.0.1');
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from);
      from.setNoDelay().pipe(to);
      from.on('error', () => {});
      from.on('close', () => sockets.delete(from) && to.destroy());
    }
  });
  const port = await freePort();
  await once(address.listen(port, '127.0.0.1'), 'listening');

  const follow = () => replica.cli('replicaof', '127.0.0.1', primary.port);
  const offsetOf = async (server) =>
    Number(/master_repl_offset:(\d+)/.exec(await server.cli('info', 'replication'))[1]);
  async function inStep() {
    while (!(await replica.cli('info', 'replication')).includes('master_link_status:up')) await sleep(20);
    const offset = await offsetOf(primary);
    while ((await offsetOf(replica)) < offset) await sleep(20);
  }
  await follow();
  await inStep();

  return {
    url: `redis://127.0.0.1:${port}`,
    /** Of the primary. */
    cli: (...command) => primary.cli(...command),
    /** The replica has all that was written so far, and hears of nothing more: it tries to follow itself. */
    async cutReplica() {
      await inStep();
      await replica.cli('replicaof', '127.0.0.1', replica.port);
    },
    /** The replica is promoted. The old primary keeps its connections, and follows it. */
    async failOver() {
      await primary.cli('replicaof', '127.0.0.1', replica.port);
      await replica.cli('replicaof', 'no', 'one');
      [primary, replica] = [replica, primary];
    },
    async cleanup() {
      address.close();
      for (const socket of sockets) socket.destroy();
      await Promise.all([primary.cleanup(), replica.cleanup()]);
    },
  };
}
