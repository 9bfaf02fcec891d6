import { invalidOption, show } from '../../checks.js';
import { lastValueOf } from '../../layout/geometry.js';
import type { Layout } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';
import { identityKeysOf } from '../../lease/identity-key.js';
import { mostWorkerIds } from '../../lease/lease.js';
import { Clearing } from '../../lease/operator/clear.js';
import { NamespaceRecords } from '../../lease/operator/namespace-records.js';
import { describeWorkerIds, WorkerIdSet } from '../../lease/worker-ids.js';
import { type FlagValues, parseFlags } from '../flags.js';
import { describeSpan, freeCounts, leaseTable } from '../io/lease-table.js';
import { standardOutput } from '../io/output.js';
import { layoutFlags, layoutHelp, layoutOf } from '../layout-flags.js';
import { fieldsOf, openLease, storeFlags, storeHelp, tell } from '../pool-flags.js';

export const help = `Usage: flakepool leases [options]
       flakepool leases clear IDS [--yes] [options]

Shows who holds which worker IDs, and until when. Looking changes nothing.

"clear" frees worker IDs, such as 5 or 0-3,8, whose bounds have not passed. IDs can then be
minted twice, so without --yes it only says what it would do and what that risks, and exits
with 1. It refuses a lease that is being renewed.

Options:
  --json               every record, as one JSON array
  --yes                really clear
  --field NAME=VALUE   for clear: a value for another of the layout's fields; repeatable
${storeHelp}
${layoutHelp}

Examples:
  flakepool leases --store redis://localhost:6379
  flakepool leases clear 5-6 --yes
`;

const listFlags = { ...storeFlags, ...layoutFlags, json: { type: 'boolean' } } as const;
const clearFlags = {
  ...storeFlags,
  ...layoutFlags,
  field: { type: 'string', multiple: true },
  yes: { type: 'boolean' },
} as const;

const print = (text: string) => standardOutput().write(Buffer.from(text));

export async function run(args: string[]): Promise<number> {
  const [action] = parseFlags('leases', args, { ...listFlags, ...clearFlags }, 2).positionals;
  if (action === undefined) return list(parseFlags('leases', args, listFlags).values);
  if (action !== 'clear')
    throw invalidOption(`leases cannot ${show(action)}, only clear. See flakepool leases --help.`);
  const { values, positionals } = parseFlags('leases clear', args, clearFlags, 2);
  if (positionals.length < 2) throw invalidOption('leases clear needs worker IDs, such as 5 or 0-3,8.');
  return clear(positionals[1], values);
}

async function withRecords(
  values: FlagValues<typeof storeFlags>,
  layout: Layout,
  work: (records: NamespaceRecords, place: string) => Promise<number>,
): Promise<number> {
  const store = await openLease(values);
  try {
    const records = new NamespaceRecords(store.lease, layout);
    const { namespace, kind } = records.plan;
    const where = kind.name === 'hostLease' ? records.storeName : store.description;
    return await work(records, `namespace ${show(namespace)} of ${where}`);
  } finally {
    await store.close();
  }
}

function list(values: FlagValues<typeof listFlags>): Promise<number> {
  const layout = layoutOf(values);
  return withRecords(values, layout, async (records, place) => {
    const { nowMs, entries: byIdentity } = await records.read();
    const entries = [...byIdentity.values()];
    if (values.json) {
      await print(`${JSON.stringify(entries)}\n`);
    } else {
      const table =
        entries.length > 0 ? `Leases in ${place}:\n\n${leaseTable(entries, nowMs)}` : `No leases in ${place}.`;
      await print(`${table}\n${freeCounts(entries, lastValueOf(layout, 'worker') + 1)}`);
    }
    return 0;
  });
}

function clear(ids: string, values: FlagValues<typeof clearFlags>): Promise<number> {
  const layout = layoutOf(values);
  const identityOf = identityKeysOf(layout, fieldsOf(values.field ?? [], layout));
  const identities = new Set(workerIdsIn(ids, layout).map(identityOf));
  return withRecords(values, layout, async (records, place) => {
    const clearing = await Clearing.plan(records, (identity) => identities.has(identity));
    const entries = [...clearing.found.entries.values()];
    if (entries.length === 0) {
      await print(`Nothing to clear: worker IDs ${ids} are free in ${place}.\n`);
      return values.yes ? 0 : 1;
    }
    if (!values.yes) {
      await print(describePlan(clearing, place));
      tell('Nothing was cleared. Add --yes to go ahead.');
      return 1;
    }
    if (clearing.watchMs > 0) tell(`watching for ${describeSpan(clearing.watchMs)} to see that nobody renews`);
    const boundMs = await clearing.run();
    const cleared = describeWorkerIds(entries.map(({ workerId }) => workerId));
    await print(`Cleared worker IDs ${cleared} in ${place}. They are free from ${isoOf(boundMs)}.\n`);
    return 0;
  });
}

function workerIdsIn(ids: string, layout: Layout): number[] {
  const set = WorkerIdSet.parse('IDS', ids);
  const last = lastValueOf(layout, 'worker');
  if (set.highest > last) {
    throw invalidOption(`IDS has ${set.highest}, and the layout's worker IDs are 0 to ${last}. Choose among those.`);
  }
  if (set.size > mostWorkerIds) throw invalidOption(`IDS lists ${set.size}. Clear at most ${mostWorkerIds} at a time.`);
  // A sample of all of them, unshuffled.
  return set.sample(set.size, () => 0);
}

function describePlan({ found: { nowMs, entries }, watchMs }: Clearing, place: string): string {
  const lines = [
    `This would free these worker IDs in ${place}:`,
    '',
    leaseTable([...entries.values()], nowMs),
    `Their bounds would come down to the present, which is now ${isoOf(nowMs)}.`,
    'Risk: any ID that they minted with a later time can be minted again. Go ahead only if that',
    'time is right and no such ID was kept.',
  ];
  if (watchMs > 0) {
    lines.push(
      'Risk: an owner that is paused or cut off from the store goes on minting up to its old bound,',
      `and repeats the next holder's IDs. Stop it first. With --yes, the records are watched for ${describeSpan(watchMs)},`,
      'and none is cleared if any is renewed.',
    );
  }
  return `${lines.join('\n')}\n`;
}
