import { expect, onTestFinished, test } from 'vitest';
import { getPool } from '../../dist/index.js';
import { coded } from '../support/pools.js';
import { buildReleased, hasReleased } from '../support/released.js';

test.skipIf(!hasReleased)("a pool that the first release's getPool made says which methods it lacks", async () => {
  const { dist, cleanup } = await buildReleased('6c53182');
  onTestFinished(cleanup);
  const older = await import(`${dist}index.js`);
  const made = older.getPool({ workerIds: [1] });
  const pool = getPool({ workerIds: [1] });
  expect(pool).toBe(made);
  expect(pool.health).toThrow(coded('ERR_INVALID_OPTION', /older copy.*no health\(\)/));
  await expect(pool.takeRuns(1)).rejects.toThrow(coded('ERR_INVALID_OPTION', /older copy.*no takeRuns\(\)/));
  const current = getPool({ workerIds: [2], name: 'newer first' });
  expect(Object.keys(current).filter((member) => !(member in pool))).toEqual([]);

  // As the error advises.
  const shared = older.getPool({ workerIds: [2], name: 'newer first' });
  expect(shared.health()).toEqual({ ok: true });
  expect(await shared.takeRuns(1)).toHaveLength(1);
  await Promise.all([pool.close(), current.close()]);
});
