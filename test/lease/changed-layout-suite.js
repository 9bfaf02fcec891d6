import { expect } from 'vitest';
import { createPool, defineLayout, layouts } from '../../dist/index.js';
import { coded } from '../support/pools.js';
import { repeatsIn } from '../support/runs.js';

/** `lease` makes a lease on a store in which the default layout's namespace is the only default one, if there is any. */
export async function expectChangedLayoutRefused(lease) {
  const { snowflake } = layouts;
  const mint = async (layout, options) => {
    const pool = await createPool({ workerIds: lease({ among: '0-3', ...options }), layout, onWarning() {} });
    return pool.take(20_000).finally(pool.close);
  };
  const ids = [...(await mint(snowflake))];
  const later = defineLayout({ ...snowflake, epoch: snowflake.epoch + 2000 });
  const resplit = defineLayout({ ...snowflake, bits: { timestamp: 41, worker: 8, sequence: 14 } });
  // Twice, since a refusal must not leave the namespace behind.
  for (const layout of [later, resplit, later]) {
    await expect(mint(layout).then(() => 'minted')).rejects.toEqual(
      coded('ERR_INVALID_OPTION', /layout epoch1288834974657-.*-seq12at0, .*Restore/),
    );
  }
  ids.push(...(await mint(snowflake)), ...(await mint(layouts.tsid)));
  expect([ids.length, repeatsIn(ids)]).toEqual([60_000, 0]);
  expect(await mint(later, { namespace: 'other tables' })).toHaveLength(20_000);
}
