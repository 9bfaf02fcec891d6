// What a pool costs to start. It imports nothing beforehand, so that loading the package can be timed.

export interface Start {
  importMs: number;
  /** From `createPool` to the first ID. */
  startMs: number;
  /** The whole process before the import, and after its rings have been used. */
  bareBytes: number;
  bytes: number;
}

export interface StartSpec {
  /** Left out, these take the pool's defaults. */
  workerIds?: number;
  threads?: number;
  useMs: number;
}

export default async function measureStart({ workerIds, threads, useMs }: StartSpec): Promise<Start> {
  const bareBytes = process.memoryUsage.rss();
  const beganMs = performance.now();
  const { createPool, hostLease } = await import('flakepool');
  const importedMs = performance.now();
  await using pool = await createPool({ workerIds: hostLease({ count: workerIds }), threads });
  pool.next();
  const startedMs = performance.now();
  const ids = new BigUint64Array(4096);
  while (performance.now() < startedMs + useMs) pool.fill(ids);
  const bytes = process.memoryUsage.rss();
  return { importMs: importedMs - beganMs, startMs: startedMs - importedMs, bareBytes, bytes };
}
