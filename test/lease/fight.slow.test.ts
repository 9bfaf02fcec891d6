import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { hasMariadb, hasMongo, startMariadb, startMongo } from '../support/database-servers.js';
import { hasKubernetes, startKubernetes } from '../support/kubernetes.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { fight } from './fight.js';
import { Arena } from './fight-arena.js';
import { layout } from './fight-log.js';

const hasSignals = process.platform !== 'win32';
const stores = [
  { kind: 'host', available: true, loops: ['async', 'blocking'] },
  { kind: 'redis', available: hasRedis, loops: ['async'], start: startRedis },
  { kind: 'postgres', available: hasPostgres, loops: ['async'], start: startPostgres },
];

for (const { kind, available, loops, start } of stores) {
  describe.skipIf(!available)(`processes that share a ${kind} store`, () => {
    let server;
    beforeAll(async () => {
      server = await start?.();
    });
    afterAll(() => server?.cleanup());
    // The server is never restarted here, so it loses no write.
    const store = () => ({ kind, url: server?.url, durable: true });

    test.skipIf(!hasSignals).each(loops)(
      'five fight over three worker IDs in %s loops, through SIGKILL and SIGSTOP, and repeat no ID',
      async (loop) => {
        const bouts = 2;
        const figures = await fight(store(), { seed: kind.length + loop.length, bouts, blocking: loop === 'blocking' });
        expect(figures.recoveries).toBe(bouts);
        expect(figures.handovers).toBeGreaterThanOrEqual(3 * bouts);
      },
      120_000,
    );

    test('one that crashes and restarts with its clock behind goes on above its last ID', async () => {
      const arena = new Arena(store(), 1);
      try {
        const before = arena.enter({ borrows: true });
        await arena.until('the first IDs', () => before.ids > 30_000);
        await arena.kill(before);
        // Allowing for its start, the clock reads about what it did at the first ID.
        const offsetMs = layout.decode(BigInt(before.firstId)).timestamp - Date.now() - 300;
        const after = arena.enter({ offsetMs: Math.max(offsetMs, -5000) });
        await arena.until('IDs after the restart', () => after.ids > 0);
        expect(after.firstId).toBeGreaterThan(before.lastId);
      } finally {
        await arena.end();
      }
    });
  });
}

for (const { kind, available, start } of [
  { kind: 'mysql', available: hasMariadb, start: startMariadb },
  { kind: 'mongo', available: hasMongo, start: startMongo },
  { kind: 'kubernetes', available: hasKubernetes, start: startKubernetes },
]) {
  test.skipIf(!available || !hasSignals)(
    `five processes fight over three worker IDs in ${kind}, through SIGKILL, SIGSTOP and a crash of the store`,
    async ({ onTestFinished }) => {
      const server = await start();
      onTestFinished(() => server.cleanup());
      const plan = { seed: kind.length, bouts: 1, afterBout: () => server.restart() };
      const figures = await fight({ kind, url: server.url, api: server.api }, plan);
      expect(figures.recoveries).toBe(1);
      expect(figures.handovers).toBeGreaterThanOrEqual(3);
    },
    180_000,
  );
}

test('the audit finds the duplicates of two processes that do not share a namespace', async () => {
  const arena = new Arena({ kind: 'host' }, 1);
  arena.enter({ namespace: 'one' });
  arena.enter({ namespace: 'other' });
  const outcome = arena.until('a duplicate', () => false).finally(() => arena.end());
  await expect(outcome).rejects.toThrow(/^Duplicate: contender \d and contender \d both got tick/);
});
