// IDs for rows that already exist, each carrying its row's own time.
import { checkInteger, checkOptions } from '../checks.js';
import { type FlakepoolError, warningOf } from '../errors.js';
import type { Layout } from '../layout/layout.js';
import type { Time } from '../layout/time.js';
import { openForJob, termsOf } from '../lease/clients/setup.js';
import { claimSpan } from '../lease/clients/span.js';
import { type Lease, planLease } from '../lease/lease.js';
import { checkLeasable, leaseFrom } from '../lease/lease-option.js';
import { newOwner } from '../lease/protocol/owner.js';
import { workerIdsIn } from '../lease/protocol/slots.js';
import { runSteps } from '../lease/protocol/steps.js';
import type { WorkerIdList } from '../lease/worker-ids.js';
import { identitiesOf } from '../sequence/identity.js';
import { checkMintOptions, longestMs, type MintOptions } from '../sequence/options.js';
import { wallMs } from '../time.js';
import { createMinter } from './minter.js';
import { checkSpan } from './span.js';

export interface BackfillOptions<Field extends string = string> extends Pick<MintOptions<Field>, 'layout' | 'fields'> {
  /** A lease on the store that the live pools use, or exact IDs as for a pool. Its `count` defaults to 1. */
  workerIds: Lease | WorkerIdList;
  /** The earliest time that a row can have. */
  from: Time;
  /** The latest time that an ID can have. It is not in the future. */
  to: Time;
  /** How far a row may move to a later tick when its own has no IDs left. Default: 1000. */
  maxShiftMs?: number;
  /** Told when few worker IDs are left for such a span. Default: `process.emitWarning`. */
  onWarning?: (warning: FlakepoolError) => void;
}

/** There is nothing to renew or close. */
export interface Backfill<Field extends string = string> {
  /** A new ID whose timestamp is `time`, without any fraction of a millisecond. Any order will do. It works detached. */
  at(time: Time | bigint): bigint;
  /** In ascending order. */
  readonly workerIds: readonly number[];
  readonly layout: Layout<Field>;
}

const optionNames = ['workerIds', 'from', 'to', 'layout', 'fields', 'maxShiftMs', 'onWarning'];

/** Takes worker IDs that nobody has used between `from` and `to`, and makes that span of theirs this job's for ever. */
export async function createBackfill<Field extends string>(options: BackfillOptions<Field>): Promise<Backfill<Field>> {
  const { backfill, keep } = await openBackfill(options);
  await keep();
  return backfill;
}

/** A backfill that can still be undone. Only the first call of `keep` or `giveBack` counts, and neither rejects. */
export interface OpenBackfill<Field extends string = string> {
  readonly backfill: Backfill<Field>;
  /** Leaves the span spent, as it also stays if the process dies. */
  keep(): Promise<void>;
  /** Lets another job have the span. Only if no ID has left the process, or ever will. */
  giveBack(): Promise<void>;
}

export async function openBackfill<Field extends string>(
  options: BackfillOptions<Field>,
): Promise<OpenBackfill<Field>> {
  checkOptions('createBackfill', options, optionNames);
  const { layout, ...minting } = checkMintOptions(options);
  checkLeasable(layout, 'A backfill');
  const terms = termsOf(planLease(leaseFrom(options.workerIds, layout, minting.fields), layout), layout, minting);
  const span = checkSpan(options.from, options.to, terms.timeline, wallMs());
  const { maxShiftMs = 1000 } = options;
  checkInteger('maxShiftMs', maxShiftMs, 0, longestMs);

  const contact = openForJob(terms, layout, options.onWarning);
  if (terms.kind.name === 'memoryLease') contact.warnOnce(memoryForgets());
  const { store } = contact;
  const steps = claimSpan({ ...terms, count: terms.givenCount ?? 1, contact, span, newOwner });
  const claim = await runSteps(steps).catch(async (error) => {
    await store.close?.();
    throw error;
  });
  let ended: Promise<void> | undefined;
  const end = (usedUntilMs: number) =>
    (ended ??= runSteps(claim.tryToRelease(usedUntilMs)).then(() => store.close?.()));
  const workerIds = Object.freeze(workerIdsIn(claim.won));
  const at = createMinter(layout, workerIds.map(identitiesOf(layout, minting.fields)), span, maxShiftMs);
  const backfill = Object.freeze({ at, workerIds, layout: layout as Layout<Field> });
  return { backfill, keep: () => end(span.toMs), giveBack: () => end(0) };
}

function memoryForgets(): FlakepoolError {
  return warningOf(
    'store-not-durable',
    'memoryLease remembers nothing after the process ends, so this job would repeat its IDs if it were run again. ' +
      "Use the live pools' store, which remembers, and first reserve there the worker IDs that any run has had without it.",
  );
}
