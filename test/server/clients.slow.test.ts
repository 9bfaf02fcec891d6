// Many clients, and clients that are greedy, silent or gone.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { limits } from '../../dist/server/limits.js';
import { seeded } from '../support/random.js';
import { serveHere } from './in-process.js';
import { issuedWhenStalled, newStateDir, requestFor, startService } from './service.js';

const largest = requestFor('/ids?count=100000');

async function serve(...settings) {
  const service = await startService(...settings);
  onTestFinished(() => service.stop('SIGKILL'));
  return service;
}

test('40 clients of two services that share a store get no ID twice', async () => {
  const settings = [['--lease-count', '1', '--among', '0-1'], { FLAKEPOOL_STATE_DIR: newStateDir() }];
  const services = await Promise.all([serve(...settings), serve(...settings)]);
  const seen = new Set();
  let asked = 0;
  const clients = Array.from({ length: 40 }, async (_, client) => {
    const random = seeded(client);
    for (let request = 0; request < 20; request++) {
      const count = random.pick([1, 1, 1, 16, 100, random.between(1, 5000)]);
      asked += count;
      for (const id of await random.pick(services).ids(count)) seen.add(id);
    }
  });
  await Promise.all(clients);
  expect(seen.size).toBe(asked);
});

test('a request for one ID passes the largest requests', async () => {
  const service = await serve();
  const greedy = await Promise.all(Array.from({ length: 20 }, () => service.send('')));
  const modest = await service.send('');
  await service.ids(1);
  // Stopped, so that it finds all the requests at once. IDs increase, so they record the order of the work.
  service.child.kill('SIGSTOP');
  for (const { socket } of greedy) socket.end(largest);
  modest.socket.end(requestFor('/ids').repeat(10));
  const answers = Promise.all([modest, ...greedy].map((client) => client.readAll()));
  await sleep(50);
  service.child.kill('SIGCONT');
  const [small, ...large] = (await answers).map((text) => text.match(/\d{19}/g));
  expect([small.length, large.flat().length]).toEqual([10, 2_000_000]);
  // Each of the ten waits for a piece or so. Waiting for a piece of each of the others would make 400,000.
  expect(large.flat().filter((id) => id < small[9]).length).toBeLessThan(250_000);
  // And the largest took turns.
  expect(large.every((ids) => large.every((others) => ids[0] < others.at(-1)))).toBe(true);
});

test('clients that never read get no more than their sockets hold, and others are served', async () => {
  const service = await serve([], {}, ['--max-old-space-size=32']);
  // Staggered, so that their sockets cannot all fill at the end of an answer.
  const firstCounts = [1, 10_000, 20_000, 30_000, 40_000, 60_000, 69_999, 70_000];
  const silent = await Promise.all(
    firstCounts.map((count) => service.send(requestFor(`/ids?count=${count}`) + largest.repeat(63))),
  );
  const issued = await issuedWhenStalled(service);
  expect(issued).toBeLessThan((8 * 63 * 100_000) / 8);
  // Minting stopped inside an answer.
  expect(issued % 100_000).not.toBe(0);
  expect((await service.ids(100_000)).length).toBe(100_000);

  const before = await service.issued();
  for (const { socket } of silent) socket.destroy();
  expect((await issuedWhenStalled(service)) - before).toBeLessThanOrEqual(8 * 2048);
});

test('a client that pipelines without limit is cut off', async () => {
  const service = await serve([], {}, ['--max-old-space-size=32']);
  const flood = await service.send(largest.repeat(100_000));
  await flood.readAll();
  expect(await service.issued()).toBeLessThan(100_000);
});

test('a client that stalls, in its request or its answer, is cut off', async () => {
  const service = await serveHere({ limits: { requestMs: 300, stallMs: 1000 } });
  const [asking, reading] = await Promise.all([service.send('GET /ids HT'), service.send(largest.repeat(64))]);
  expect(await asking.readAll()).toMatch(/^HTTP\/1.1 408 /);
  await issuedWhenStalled(service);
  // Node gives a write that made any progress a second period.
  await sleep(2500);
  expect((await reading.readAll()).split('"]}').length).toBeLessThan(32);
});

test('a client that reads steadily at 16 KB a second is kept', async () => {
  // Time runs this many times as fast, for the client and for the limit.
  const speed = 150;
  const service = await serveHere({ limits: { stallMs: limits.stallMs / speed } });
  const { socket } = await service.send(requestFor('/ids?count=100000000&format=decimal'));
  // More than the sockets' buffers could still hold after a disconnection.
  const goal = 14e6;
  let bytes = 0;
  for (const startMs = performance.now(); bytes < goal && socket.readable; await sleep(2)) {
    const due = 16 * speed * (performance.now() - startMs);
    if (bytes < due) bytes += socket.read()?.length ?? 0;
  }
  socket.destroy();
  expect(bytes).toBeGreaterThanOrEqual(goal);
});

test('connections beyond the limit are closed unanswered', async () => {
  const service = await serveHere({ limits: { connections: 1 } });
  const [first, second] = [await service.send(''), await service.send(requestFor('/ids'))];
  expect(await second.readAll()).toBe('');
  first.socket.end(requestFor('/ids'));
  expect(await first.readAll()).toMatch(/^HTTP\/1.1 200 /);
});
