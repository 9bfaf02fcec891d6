// ERR_WRITES_LOST: raised when a record proves that its store lost a write, and only then.
import { cpSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createPool, hostLease } from '../../dist/index.js';
import { showsLostWrite } from '../../dist/lease/protocol/lost-writes.js';
import { newOwner } from '../../dist/lease/protocol/owner.js';
import { newReservationOwner, reservedBoundMs } from '../../dist/lease/protocol/reservation-owner.js';
import { freshNamespace, held } from '../support/stores.js';
import { wrapStore } from '../support/wrapped-store.js';
import { testLostWritesIn } from './lost-writes-suite.js';

const rival = (takenAtMs) => newOwner({ takenAtMs, ttlMs: 100 });

test.each([
  ['no record', undefined, false, true],
  ['its own bound', held('me', 1000), true, false],
  ['its own, raised by another thread', held('me', 1200), true, false],
  ['its own, lower', held('me', 999), false, true],
  ['an earlier owner', held('other', 900), false, true],
  ['a lower release', held(null, 999), true, true],
  ['a lower release after the lease, as an operator leaves it', held(null, 0), false, false],
  ["a fast rival's release", held(null, 1000), true, false],
  ['a rival that took it by the bound', held(rival(1000), 1100), true, true],
  ['a rival whose clock was past the bound', held(rival(1001), 1101), true, false],
  ['a reservation made by the bound', held(newReservationOwner('a', 1000), reservedBoundMs), true, true],
  ['a reservation made after it', held(newReservationOwner('a', 1001), reservedBoundMs), true, false],
  ['a rival that does not say when it took it', held(newOwner(), 1100), true, false],
])('with 1000 acknowledged, a holder finds %s', (_, record, runs, isLoss) => {
  expect(showsLostWrite(record, 'me', 1000, runs)).toBe(isLoss);
});

testLostWritesIn({
  name: 'host',
  installed: true,
  open(own) {
    const dir = mkdtempSync(join(tmpdir(), 'flakepool-lost-'));
    own({ cleanup: () => rmSync(dir, { recursive: true }) });
    const erase = (namespace) => renameSync(join(dir, `ns-${namespace}`), join(dir, freshNamespace()));
    return {
      leaseOf: (options) => hostLease({ dir, ...options }),
      erase,
      dump(namespace) {
        const [live, copy] = [join(dir, `ns-${namespace}`), join(dir, freshNamespace())];
        cpSync(live, copy, { recursive: true });
        return () => {
          erase(namespace);
          renameSync(copy, live);
        };
      },
    };
  },
});

describe('an ordinary close is no loss', () => {
  test('when the release is applied twice, as by a client that sends it again', async () => {
    const warnings = [];
    const workerIds = wrapStore(hostLease({ namespace: freshNamespace() }), async (request, send) => {
      if (request.op === 'release') await send(request);
      return send(request);
    });
    const pool = await createPool({ workerIds, onWarning: (warning) => warnings.push(warning) });
    pool.next();
    await pool.close();
    expect(warnings).toEqual([]);
  });
});
