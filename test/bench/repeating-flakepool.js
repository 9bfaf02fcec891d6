// flakepool with a planted fault: each batch from a pool ends on a copy of the ID before.
import { createPool as createSoundPool } from '../../dist/index.js';

export * from '../../dist/index.js';

function spoil(ids) {
  ids[ids.length - 1] = ids[ids.length - 2];
  return ids;
}

export async function createPool(options) {
  const pool = await createSoundPool(options);
  return { ...pool, fill: (ids) => spoil(pool.fill(ids)), take: async (count) => spoil(await pool.take(count)) };
}
