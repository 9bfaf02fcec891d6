// What every way of loading the package must be able to do. It takes the package, so as not to choose the way.
module.exports = async function exercise({ createGenerator, createPool, getPool, hostLease, attachPool }) {
  const named = getPool({ workerIds: hostLease({ count: 1, among: '0-511' }) });
  const ids = [named.next()];
  await named.close();

  const pool = await createPool({ workerIds: hostLease({ count: 2, among: '0-511' }), threads: 2 });
  ids.push(pool.next(), await pool.nextAsync(), attachPool(pool.share()).next());
  // More than a tick's worth, so that the calls have to wait.
  const batches = [await pool.take(50_000), pool.fill(new BigUint64Array(20_000)), pool.fill(new BigInt64Array(10))];
  for await (const batch of pool.batches(10, { count: 20 })) batches.push(batch);
  for (const batch of batches) for (const id of batch) ids.push(id);
  await pool.close();

  ids.push(createGenerator({ workerId: 1023 }).next());
  const times = [ids[0], ids.at(-2), ids.at(-1)].map((id) => pool.layout.decode(id).timestamp);
  return { distinct: new Set(ids).size, times };
};
