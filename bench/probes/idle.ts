// The share of a core that a default pool uses while nobody asks it for anything.
import { setTimeout as sleep } from 'node:timers/promises';
import { createPool, hostLease } from 'flakepool';
import { meterCpu } from '../meters.js';

export default async function measureIdle({ settleMs, timedMs }: { settleMs: number; timedMs: number }) {
  await using pool = await createPool({ workerIds: hostLease() });
  pool.next();
  await sleep(settleMs);
  const readCpu = meterCpu();
  await sleep(timedMs);
  return readCpu();
}
