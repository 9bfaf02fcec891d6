import { unescape as unescapeText } from 'node:querystring';
import { invalidOption, show } from '../../checks.js';
import { standardOutput } from '../../files/io/output.js';
import { lastValueOf } from '../../layout/geometry.js';
import type { Layout } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';
import { checkClearable, clear as clearRecords, watchMsBeforeClearing } from '../../lease/clients/clear.js';
import { NamespaceRecords } from '../../lease/clients/namespace-records.js';
import { type LeaseEntry, reserveWorkerIds } from '../../lease/index.js';
import { type Lease, mostWorkerIds } from '../../lease/lease.js';
import { newOwner } from '../../lease/protocol/owner.js';
import { isFree } from '../../lease/protocol/records.js';
import { checkReservationName } from '../../lease/protocol/reservation-owner.js';
import { describeSlots, identitiesIn, slotsOf } from '../../lease/protocol/slots.js';
import { runSteps } from '../../lease/protocol/steps.js';
import { WorkerIdSet } from '../../lease/worker-ids.js';
import { type FlagValues, parseFlags } from '../flags.js';
import { describeSpan, freeCounts, leaseTable } from '../io/lease-table.js';
import { layoutFlags, layoutHelp, layoutOf } from '../layout-flags.js';
import { fieldsOf, leaseFromFlags, storeFlags, storeHelp, tell, tellWarning } from '../pool-flags.js';

export const help = `Usage: flakepool leases [options]
       flakepool leases reserve IDS --for NAME [options]
       flakepool leases clear IDS [--yes] [options]

Shows who holds which worker IDs, and until when. Looking changes nothing.

"reserve" keeps pools and backfills off worker IDs, such as 5 or 0-3,8, that something else
will mint with. It waits until they are free, as a pool would, and reserves all or none.

"clear" ends a reservation, or frees worker IDs whose bounds have not passed. IDs can then be
minted twice, so without --yes it only says what it would do and what that risks, and exits
with 1. It refuses a lease that is being renewed.

Options:
  --json               every record, as one JSON array
  --for NAME           who will use the reserved worker IDs
  --yes                really clear
  --force              clear a long lease too, if you know that its process has ended
  --field NAME=VALUE   for reserve and clear: a value for another of the layout's
                       fields; repeatable
${storeHelp}
${layoutHelp}

Examples:
  flakepool leases --store redis://localhost:6379
  flakepool leases reserve 0-63 --for old-library
  flakepool leases clear 5-6 --yes
`;

const listFlags = { ...storeFlags, ...layoutFlags, json: { type: 'boolean' } } as const;
const changeFlags = { ...storeFlags, ...layoutFlags, field: { type: 'string', multiple: true } } as const;
const reserveFlags = { ...changeFlags, for: { type: 'string' } } as const;
const clearFlags = { ...changeFlags, yes: { type: 'boolean' }, force: { type: 'boolean' } } as const;
const mostNamespacesShown = 20;

const print = (text: string) => standardOutput().write(Buffer.from(text));

export async function run(args: string[]): Promise<number> {
  const [action, ids] = parseFlags('leases', args, { ...listFlags, ...reserveFlags, ...clearFlags }, 2).positionals;
  if (action === undefined) return list(parseFlags('leases', args, listFlags).values);
  if (action !== 'clear' && action !== 'reserve') {
    throw invalidOption(`leases cannot ${show(action)}, only clear or reserve. See flakepool leases --help.`);
  }
  if (ids === undefined) throw invalidOption(`leases ${action} needs worker IDs, such as 5 or 0-3,8.`);
  return action === 'clear'
    ? clear(ids, parseFlags('leases clear', args, clearFlags, 2).values)
    : reserve(ids, parseFlags('leases reserve', args, reserveFlags, 2).values);
}

async function withRecords(
  values: FlagValues<typeof storeFlags>,
  layout: Layout,
  work: (records: NamespaceRecords, place: string, lease: Lease) => Promise<number>,
): Promise<number> {
  const lease = leaseFromFlags(values);
  const records = new NamespaceRecords(lease, layout);
  const { namespace, kind } = records.plan;
  return work(records, `namespace ${show(namespace)} of ${kind.description}`, lease).finally(() => records.close());
}

function list(values: FlagValues<typeof listFlags>): Promise<number> {
  const layout = layoutOf(values);
  return withRecords(values, layout, async (records, place) => {
    const { nowMs, entries, quarantinedForMs, lossSign } = await records.list();
    if (values.json) {
      await print(`${JSON.stringify(entries)}\n`);
    } else {
      const table =
        entries.length > 0 ? `Leases in ${place}:\n\n${leaseTable(entries, nowMs)}` : `No leases in ${place}.`;
      const sign = lossSign ? `${lossSign} and ` : '';
      const free = quarantinedForMs
        ? `No worker ID is free: ${records.contact.storeName} ${sign}may have lost records, so a pool would wait ` +
          `${Math.ceil(quarantinedForMs / 1000)} s.\n`
        : freeCounts(entries, lastValueOf(layout, 'worker') + 1);
      await print(`${table}\n${free}`);
      await print(describeOthers(await records.otherNamespaces()));
    }
    return 0;
  });
}

/** Pools in another namespace may write to the same tables, as when two services' layouts differ. */
function describeOthers(stored: readonly string[]): string {
  if (stored.length === 0) return '';
  const lines = stored.slice(0, mostNamespacesShown).map((name) => JSON.stringify(unescapeText(name)));
  if (stored.length > lines.length) lines.push(`and ${stored.length - lines.length} more`);
  return (
    '\nThe store has other namespaces, whose pools are not kept apart from these. To see one, give\n' +
    `its --namespace or its layout:\n${lines.map((line) => `  ${line}\n`).join('')}`
  );
}

function reserve(ids: string, values: FlagValues<typeof reserveFlags>): Promise<number> {
  if (values.for === undefined) throw invalidOption('leases reserve needs --for NAME, to say who will use them.');
  const name = checkReservationName('--for', values.for);
  const layout = layoutOf(values);
  const options = { name, layout, fields: fieldsOf(values.field ?? [], layout), onWarning: tellWarning };
  const workerIds = workerIdsIn(ids, layout);
  return withRecords(values, layout, async (_, place, lease) => {
    const { neverUsed } = await reserveWorkerIds(lease, workerIds, options);
    await print(`Worker IDs ${WorkerIdSet.of(workerIds)} are reserved for ${JSON.stringify(name)} in ${place}.\n`);
    if (neverUsed.length > 0) await print(`Never used there before: ${WorkerIdSet.of(neverUsed)}.\n`);
    return 0;
  });
}

function clear(ids: string, values: FlagValues<typeof clearFlags>): Promise<number> {
  const layout = layoutOf(values);
  const slotOf = slotsOf(layout, fieldsOf(values.field ?? [], layout));
  const identities = new Set(identitiesIn(workerIdsIn(ids, layout).map(slotOf)));
  return withRecords(values, layout, async (records, place) => {
    const { timeline, plan, contact } = records;
    const { nowMs, found } = await records.read((identity) => identities.has(identity));
    const taken = found.filter(({ record }) => !isFree(record, timeline, nowMs));
    if (!values.force) checkClearable(taken);
    const watchMs = Math.max(0, ...taken.map((one) => watchMsBeforeClearing(one, nowMs, plan.ttlMs)));
    if (taken.length === 0) {
      await print(`Nothing to clear: worker IDs ${ids} are free in ${place}.\n`);
      return values.yes ? 0 : 1;
    }
    if (!values.yes) {
      const entries = taken.map((one) => records.entryOf(one, nowMs));
      await print(describePlan(entries, nowMs, watchMs, place));
      tell('Nothing was cleared. Add --yes to go ahead.');
      return 1;
    }
    if (watchMs > 0) tell(`watching for ${describeSpan(watchMs)} to see that nobody renews`);
    const boundMs = await runSteps(clearRecords(contact, taken, watchMs, newOwner()));
    const freeFromMs = timeline.startOf(timeline.tickAt(boundMs) + 1);
    await print(`Cleared worker IDs ${describeSlots(taken)} in ${place}. They are free from ${isoOf(freeFromMs)}.\n`);
    return 0;
  });
}

function workerIdsIn(ids: string, layout: Layout): number[] {
  const set = WorkerIdSet.parse('IDS', ids);
  const last = lastValueOf(layout, 'worker');
  if (set.highest > last) {
    throw invalidOption(`IDS has ${set.highest}, and the layout's worker IDs are 0 to ${last}. Choose among those.`);
  }
  if (set.size > mostWorkerIds) throw invalidOption(`IDS lists ${set.size}. Give at most ${mostWorkerIds} at a time.`);
  return set.members();
}

function describePlan(entries: readonly LeaseEntry[], nowMs: number, watchMs: number, place: string): string {
  const lines = [
    `This would free these worker IDs in ${place}:`,
    '',
    leaseTable(entries, nowMs),
    `Their bounds would come down to the present, which is now ${isoOf(nowMs)}.`,
    'Risk: any ID that they minted with a later time can be minted again. Go ahead only if that',
    'time is right and no such ID was kept.',
  ];
  if (entries.some(({ state }) => state === 'reserved')) {
    lines.push(
      'Risk: whatever a worker ID is reserved for does not look at the store. If it mints again, or',
      "a frozen process of it wakes, it repeats the next holder's IDs. Stop it for good first.",
    );
  }
  if (watchMs > 0) {
    lines.push(
      'Risk: an owner that is paused or cut off from the store goes on minting up to its old bound,',
      `and repeats the next holder's IDs. Stop it first. With --yes, the records are watched for ${describeSpan(watchMs)},`,
      'and none is cleared if any is renewed.',
    );
  }
  return `${lines.join('\n')}\n`;
}
