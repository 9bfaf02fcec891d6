import { unescape as unescapeText } from 'node:querystring';
import { invalidOption, show } from '../../checks.js';
import { print, tell } from '../../files/io/output.js';
import { lastValueOf } from '../../layout/geometry.js';
import type { Layout } from '../../layout/index.js';
import { isoOf } from '../../layout/time.js';
import { checkClearable, clear as clearRecords, watchMsBeforeClearing } from '../../lease/clients/clear.js';
import { mostSlots } from '../../lease/clients/move/badge.js';
import { Move } from '../../lease/clients/move/move.js';
import { NamespaceRecords } from '../../lease/clients/namespace-records.js';
import { reserveWorkerIds } from '../../lease/index.js';
import { checkWorkerIds, type Lease, quarantineMsOf } from '../../lease/lease.js';
import { newOwner, randomDigits } from '../../lease/protocol/owner.js';
import { isFree } from '../../lease/protocol/records.js';
import { checkReservationName, listReserved } from '../../lease/protocol/reservation-owner.js';
import { describeSlots, identitiesIn, slotsOf } from '../../lease/protocol/slots.js';
import { runSteps } from '../../lease/protocol/steps.js';
import { WorkerIdSet } from '../../lease/worker-ids.js';
import { type FlagValues, parseFlags } from '../flags.js';
import { layoutHelp, layoutOf } from '../layout-flags.js';
import { describeClearing, describeMove } from '../lease-changes.js';
import { describeDuration, freeCounts, leaseTable } from '../lease-table.js';
import { fieldsOf, leaseFromFlags, storeHelp, tellWarning } from '../pool-flags.js';

export const help = `Usage: flakepool leases [options]
       flakepool leases reserve IDS --for NAME [options]
       flakepool leases move [IDS] --to URL [options]
       flakepool leases clear IDS [--yes] [options]

Shows who holds which worker IDs, and until when. Looking changes nothing.

"reserve" keeps pools and backfills off worker IDs, such as 5 or 0-3,8, that something else
will mint with. It waits until they are free, as a pool would, and reserves all or none.

"move" hands worker IDs, by default all, from --store to another store, and says what to do
next. It is safe to interrupt, to run again, and to run the other way.

"clear" ends a reservation, or frees worker IDs whose bounds have not passed. IDs can then be
minted twice, so without --yes it only says what it would do and what that risks, and exits
with 1. It refuses a lease that is being renewed.

Options:
  --json               every record, as one JSON array
  --for NAME           who will use the reserved worker IDs
  --to URL             the store to move to (default: FLAKEPOOL_MOVE_TO, which is
                       the place for a password)
  --yes                really clear
  --force              clear long leases and moved worker IDs too, or move IDS that
                       the old store has no record of; IDs repeat if something
                       else can still mint with them
  --field NAME=VALUE   for reserve and clear: a value for another of the layout's
                       fields; repeatable
${storeHelp}
${layoutHelp}

Examples:
  flakepool leases --store redis://localhost:6379
  flakepool leases reserve 0-63 --for old-library
  FLAKEPOOL_MOVE_TO="$NEW_STORE" flakepool leases move
  flakepool leases clear 5-6 --yes
` as const;

type Values = FlagValues<typeof help>;

/** Beside the flags of the store and the layout. */
const ownFlags = { list: ['json'], reserve: ['for', 'field'], move: ['to', 'force'], clear: ['yes', 'force', 'field'] };
const mostNamespacesShown = 20;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseFlags('leases', args, help, 2);
  const [action, ids] = positionals as (string | undefined)[];
  if (action !== undefined && action !== 'move' && action !== 'clear' && action !== 'reserve') {
    throw invalidOption(`leases cannot ${show(action)}, only clear, move or reserve. See flakepool leases --help.`);
  }
  const isForeign = (flag: string) => flag in values && !ownFlags[action ?? 'list'].includes(flag);
  const foreign = Object.values(ownFlags).flat().find(isForeign);
  const command = action ? `leases ${action}` : 'leases';
  if (foreign) throw invalidOption(`${command} has no option "--${foreign}". See flakepool leases --help.`);
  if (action === undefined) return list(values);
  if (action === 'move') return move(ids, values);
  if (ids === undefined) throw invalidOption(`${command} needs worker IDs, such as 5 or 0-3,8.`);
  return action === 'clear' ? clear(ids, values) : reserve(ids, values);
}

async function withRecords(
  values: FlagValues<typeof storeHelp>,
  layout: Layout,
  work: (records: NamespaceRecords, place: string, lease: Lease) => Promise<void>,
): Promise<void> {
  const lease = leaseFromFlags(values);
  const records = new NamespaceRecords(lease, layout, tellWarning);
  const { namespace, kind } = records.plan;
  return work(records, `namespace ${show(namespace)} of ${kind.description}`, lease).finally(() => records.close());
}

function list(values: Values): Promise<void> {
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
        ? `No worker ID is free: ${records.contact.store.name} ${sign}may have lost records, so a pool would wait ` +
          `${Math.ceil(quarantinedForMs / 1000)} s.\n`
        : freeCounts(entries, lastValueOf(layout, 'worker') + 1, nowMs);
      await print(`${table}\n${free}`);
      const others = await records.otherNamespaces();
      await print(describeOthers(others, 'The store', 'whose pools are not kept apart from these. To see'));
    }
  });
}

/** Pools in another namespace may write to the same tables, as when two services' layouts differ. */
function describeOthers(stored: readonly string[], store: string, remark: string): string {
  if (stored.length === 0) return '';
  const lines = stored.slice(0, mostNamespacesShown).map((name) => JSON.stringify(unescapeText(name)));
  if (stored.length > lines.length) lines.push(`and ${stored.length - lines.length} more`);
  return (
    `\n${store} has other namespaces, ${remark} one, give\n` +
    `its --namespace or its layout:\n${lines.map((line) => `  ${line}\n`).join('')}`
  );
}

function reserve(ids: string, values: Values): Promise<void> {
  if (values.for === undefined) throw invalidOption('leases reserve needs --for NAME, to say who will use them.');
  const name = checkReservationName('--for', values.for);
  const layout = layoutOf(values);
  const options = { name, layout, fields: fieldsOf(values.field ?? [], layout), onWarning: tellWarning };
  const workerIds = checkWorkerIds('IDS', ids, layout);
  return withRecords(values, layout, async (_, place, lease) => {
    const { neverUsed } = await reserveWorkerIds(lease, ids, options);
    await print(`Worker IDs ${workerIds} are reserved for ${JSON.stringify(name)} in ${place}.\n`);
    if (neverUsed.length > 0) await print(`Never used there before: ${WorkerIdSet.of(neverUsed)}.\n`);
  });
}

function move(ids: string | undefined, values: Values): Promise<void> {
  const { to: url = process.env.FLAKEPOOL_MOVE_TO } = values;
  if (!url) throw invalidOption('leases move needs --to URL or FLAKEPOOL_MOVE_TO, the store to move to.');
  const layout = layoutOf(values);
  const workerIds = ids === undefined ? undefined : new Set(checkWorkerIds('IDS', ids, layout, mostSlots).members());
  const target = { ...values, store: url, durable: undefined };
  return withRecords(values, layout, (from, fromPlace) =>
    withRecords(target, layout, async (to, toPlace) => {
      const { timeline, plan } = from;
      const steps = new Move({
        from: from.contact,
        to: to.contact,
        slots: from.allSlots(),
        workerIds,
        force: values.force,
        timeline,
        ttlMs: plan.ttlMs,
        quarantineMs: quarantineMsOf(plan, layout),
        newDigits: randomDigits,
        random: Math.random,
        onWatch: (watchMs) => tell(`watching for up to ${describeDuration(watchMs)} to see which pools are running`),
      }).run();
      await print(describeMove(await runSteps(steps), fromPlace, toPlace));
      await print(describeOthers(await from.otherNamespaces(), 'The old store', 'which were not moved. To move'));
    }),
  );
}

function clear(ids: string, values: Values): Promise<void> {
  const layout = layoutOf(values);
  const slotOf = slotsOf(layout, fieldsOf(values.field ?? [], layout));
  const identities = new Set(identitiesIn(checkWorkerIds('IDS', ids, layout).members().map(slotOf)));
  return withRecords(values, layout, async (records, place) => {
    const { timeline, plan, contact } = records;
    const { nowMs, found } = await records.read((identity) => identities.has(identity));
    const taken = found.filter(({ record }) => !isFree(record, timeline, nowMs));
    if (!values.force) checkClearable(taken);
    const watchMs = Math.max(0, ...taken.map((one) => watchMsBeforeClearing(one, nowMs, plan.ttlMs)));
    if (taken.length === 0) {
      await print(`Nothing to clear: worker IDs ${ids} are free in ${place}.\n`);
      if (!values.yes) process.exitCode = 1;
      return;
    }
    const entries = taken.map((one) => records.entryOf(one, nowMs));
    const reservations = listReserved(taken);
    if (!values.yes) {
      await print(describeClearing(entries, nowMs, watchMs, place, reservations));
      tell('Nothing was cleared. Add --yes to go ahead.');
      process.exitCode = 1;
      return;
    }
    if (watchMs > 0) tell(`watching for ${describeDuration(watchMs)} to see that nobody renews`);
    const boundMs = await runSteps(clearRecords(contact, taken, watchMs, newOwner()));
    const freeFromMs = timeline.startOf(timeline.tickAt(boundMs) + 1);
    await print(`Cleared worker IDs ${describeSlots(taken)} in ${place}. They are free from ${isoOf(freeFromMs)}.\n`);
    if (reservations) await print(`That ended the reservation of ${reservations}.\n`);
  });
}
