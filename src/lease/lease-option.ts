// Refuses a layout that cannot be leased, and a `workerIds` option that names no lease.
import { invalidOption } from '../checks.js';
import type { FlakepoolError } from '../errors.js';
import type { Geometry } from '../layout/geometry.js';

/** Records are kept under the bits between timestamp and sequence. `subject` starts the message: "A pool". */
export function checkLeasable({ bits }: Geometry, subject: string): void {
  const names = Object.keys(bits);
  if (names[0] === 'timestamp' && names.at(-1) === 'sequence') return;
  throw invalidOption(
    `${subject} needs timestamp highest and sequence lowest, and this layout is ${names.join(', ')}. Use ` +
      'createGenerator, which mints in any, or, for tables that hold no IDs yet, another layout.',
  );
}

export function noWorkerIds(problem = 'is required'): FlakepoolError {
  return invalidOption(
    `workerIds ${problem}. Choose hostLease({ count: 4 }) for one machine, redisLease(client) or ` +
      "postgresLease(pgPool) for several, or IDs that no other machine uses, such as [7] or '0-31'.",
  );
}
