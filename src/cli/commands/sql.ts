import { invalidOption, show } from '../../checks.js';
import { print, tell } from '../../files/io/output.js';
import { lastValueOf } from '../../layout/geometry.js';
import { reserveWorkerIds } from '../../lease/index.js';
import { planLease } from '../../lease/lease.js';
import { checkName, defaultName } from '../../sql/names.js';
import { checkSqlLayout, scriptOf } from '../../sql/script.js';
import { integerFlag, parseFlags } from '../flags.js';
import { layoutHelp, layoutOf } from '../layout-flags.js';
import { fieldsOf, leaseFromFlags, storeHelp, tellWarning } from '../pool-flags.js';

export const help = `Usage: flakepool sql --worker-ids N [options]

Reserves one worker ID, and prints a script with which PostgreSQL 15 or later mints with it:

  flakepool_id()                  a new ID, as in: id bigint DEFAULT flakepool_id()
  flakepool_id_time(id)           an ID's time
  flakepool_id_min(timestamptz)   the lowest ID of a time

Give it the store and the layout of your pools. The script needs no extension and no
superuser, and may be run again. Each database needs a worker ID of its own.

Options:
  --worker-ids N       the worker ID to reserve
  --name NAME          for the functions and the reservation (default ${defaultName})
  --field NAME=VALUE   a value for another of the layout's fields; repeatable
${storeHelp}
${layoutHelp}

Example:
  FLAKEPOOL_STORE="$DATABASE_URL" flakepool sql --worker-ids 1000 > flakepool.sql
` as const;

export async function run(args: string[]): Promise<void> {
  const { values } = parseFlags('sql', args, help);
  const layout = layoutOf(values);
  checkSqlLayout(layout, values.layout);
  const workerId = workerIdOf(values['worker-ids'], lastValueOf(layout, 'worker'));
  const fields = fieldsOf(values.field ?? [], layout);
  const name = checkName(values.name ?? defaultName);
  // A function's name may hold control characters, and a reservation's may not.
  const holder = name.replace(/\p{Cc}/gu, '?');

  const lease = leaseFromFlags(values);
  await reserveWorkerIds(lease, [workerId], { name: holder, layout, fields, onWarning: tellWarning });
  // A worker ID is reserved only once this clock has passed the bound of its last holder.
  const spentMs = Date.now();
  const { namespace, kind } = planLease(lease, layout);
  const place = `namespace ${show(namespace)} of ${kind.description}`;
  tell(
    `worker ID ${workerId} is reserved for ${show(holder)} in ${place}. Pools that lease elsewhere do not know that.`,
  );
  await print(scriptOf({ name, layout, workerId, fields, spentMs }));
}

function workerIdOf(text: string | undefined, last: number): number {
  if (text !== undefined && !/\d[-,]/.test(text)) return integerFlag('--worker-ids', text, 0, last);
  throw invalidOption(
    `sql needs one worker ID${text ? `, not ${show(text)}` : ''}. Give one that no other database has, such as --worker-ids ${last}.`,
  );
}
