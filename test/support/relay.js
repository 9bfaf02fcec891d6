import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** One loopback address in front of a server. Setting `targetPort` moves new connections, and leaves the old alone. */
export async function startRelay(targetPort) {
  const sockets = new Set();
  const server = createServer((client) => {
    relay.connections++;
    relay.open++;
    client.once('close', () => relay.open--);
    const target = connect(relay.targetPort, '127.0.0.1');
    for (const [from, to] of [
      [client, target],
      [target, client],
    ]) {
      sockets.add(from);
      from
        .setNoDelay()
        .on('error', () => to.destroy())
        .pipe(to);
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const relay = {
    targetPort,
    /** How many connections were ever made, and how many are open now. */
    connections: 0,
    open: 0,
    port: server.address().port,
    close() {
      for (const socket of sockets) socket.destroy();
      server.close();
    },
  };
  return relay;
}
