// A default pool: one ID at once, and then heavy load until threads serve it or it warns, and for a while after.
module.exports = async function surge({ getPool, hostLease }) {
  const warnings = [];
  const pool = getPool({
    workerIds: hostLease(),
    onWarning: ({ code, message }) => warnings.push(`${code}: ${message}`),
  });
  let last = pool.next();
  let outOfOrder = 0;
  async function drawWhile(goOn) {
    while (goOn()) {
      for (const id of await pool.take(4096)) {
        if (id <= last) outOfOrder++;
        last = id;
      }
    }
  }
  const giveUpMs = Date.now() + 30_000;
  await drawWhile(() => pool.stats().prefetched === 0 && warnings.length === 0 && Date.now() < giveUpMs);
  const { issued } = pool.stats();
  await drawWhile(() => pool.stats().issued < issued + 4_000_000);
  const { prefetched } = pool.stats();
  await pool.close();
  return { outOfOrder, prefetched, warnings };
};
