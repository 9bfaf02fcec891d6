// A rollout: pools of the last release and of this one share a store.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { buildReleased, hasReleased } from '../support/released.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { ownerUntil } from '../support/stores.js';
import { Arena, ttlMs } from './fight-arena.js';

const own = ownerUntil(afterAll);

describe
  .skipIf(!hasReleased || process.platform === 'win32')
  .concurrent('both releases fight over two worker IDs', () => {
    let released;
    beforeAll(async () => {
      released = own(await buildReleased());
    });

    for (const { kind, installed, start } of [
      { kind: 'host', installed: true },
      { kind: 'redis', installed: hasRedis, start: startRedis },
      { kind: 'postgres', installed: hasPostgres, start: startPostgres },
    ]) {
      test.skipIf(!installed)(`in a ${kind} store, and repeat no ID`, { timeout: 120_000 }, async () => {
        const server = start && own(await start());
        const arena = new Arena({ kind, url: server?.url, durable: false }, 2);
        const older = () => arena.enter({ dist: released.dist, borrows: true, offsetMs: 100 });
        const newer = () => arena.enter({ borrows: true, offsetMs: -100 });
        const holders = async () => new Set(await arena.served());
        const waits = (...contenders) =>
          arena.until('rivals to be refused', () => contenders.every((one) => one.lastError));
        try {
          const [old1, old2] = [older(), older()];
          await arena.served();
          const [new1, new2] = [newer(), newer()];
          await waits(new1, new2);

          // From old to new through a crash and a pause, and back through a close and a pause.
          await arena.kill(old1);
          arena.stop(old2);
          expect(await holders()).toEqual(new Set([new1, new2]));
          arena.resume(old2);
          await arena.close(new1);
          expect(await holders()).toEqual(new Set([old2, new2]));
          const old3 = older();
          arena.stop(new2);
          expect(await holders()).toEqual(new Set([old2, old3]));

          // Every lease lapses, so that renewals of one release race with takes of the other.
          for (let round = 0; round < 3; round++) {
            for (const contender of arena.contenders) arena.stop(contender);
            const lapseMs = Date.now() + 2 * ttlMs;
            await arena.until('the leases to lapse', () => Date.now() > lapseMs);
            for (const contender of arena.contenders) arena.resume(contender);
            await arena.served();
          }
          await arena.close(old2);
          expect(await holders()).toEqual(new Set([old3, new2]));
        } finally {
          await arena.end();
        }
        expect(arena.audit.handovers).toBeGreaterThanOrEqual(5);
      });
    }
  });
