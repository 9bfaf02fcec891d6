// A script that leaves its pool open. It writes the time of its last statement to descriptor 3.
import { writeSync } from 'node:fs';
import { createPool, hostLease } from 'flakepool';

const pool = await createPool({ workerIds: hostLease() });
pool.next();
writeSync(3, `${Date.now()}`);
