// The pools that `getPool` keeps for each thread, and what a later call must agree on.
import { invalidOption, show } from '../checks.js';
import { warningOf } from '../errors.js';
import type { LeasePlan } from '../lease/lease.js';
import { describeWorkerIds } from '../lease/worker-ids.js';
import { perThread } from '../per-thread.js';
import { warnerOf } from '../warnings.js';
import type { PoolPlan } from './options.js';

interface NamedPool<Pool> {
  readonly pool: Pool;
  /** Its layout and fields, as text. */
  readonly shape: string;
  readonly lease: { readonly plan: LeasePlan; readonly warnedOf: Set<string> };
}

/** `create` is given the function that frees the name again. */
export function namedPool<Pool extends object>(
  name: unknown,
  plan: PoolPlan,
  create: (forget: () => void) => Pool,
): Pool {
  if (typeof name !== 'string' || name === '') throw invalidOption(`name must be some text, not ${show(name)}.`);
  const shape = JSON.stringify({ ...plan.settings.geometry, fields: plan.settings.fields });
  const pools = perThread('pools', () => new Map<string, NamedPool<Pool>>());
  const named = pools.get(name) ?? {
    pool: create(() => pools.delete(name)),
    shape,
    lease: { plan: plan.lease, warnedOf: new Set() },
  };
  if (named.shape !== shape) {
    throw invalidOption(
      `The pool named ${show(name)} has another layout or other fields: ${named.shape}, not ${shape}. Use another ` +
        'name, or close that pool first.',
    );
  }
  pools.set(name, named);

  const { plan: kept, warnedOf } = named.lease;
  const conflict = conflictBetween(kept, plan.lease);
  if (conflict) {
    throw invalidOption(
      `The pool named ${show(name)} has ${conflict}. IDs would repeat if another process started with this call. Pass ` +
        'the same lease everywhere, or close that pool first. Use another name only for IDs that never meet these.',
    );
  }
  const difference = differenceBetween(kept, plan.lease);
  if (difference && !warnedOf.has(difference)) {
    warnedOf.add(difference);
    const message = `The pool named ${show(name)} keeps its first lease, which has ${difference}. Pass the same lease everywhere.`;
    warnerOf(plan.onWarning)(warningOf('lease-differs', message));
  }
  return named.pool;
}

const contrast = (what: string, kept: unknown, given: unknown) => `${what} ${kept} where this call has ${given}`;

/** What shows that the two leases would not keep each other's pools apart. */
function conflictBetween(kept: LeasePlan, given: LeasePlan): string | undefined {
  const [keptPlace, givenPlace] = [kept.kind.place, given.kind.place];
  if (kept.kind.name !== given.kind.name) {
    return contrast('the store', kept.kind.description ?? kept.kind.name, given.kind.description ?? given.kind.name);
  }
  if (typeof keptPlace === 'string' && typeof givenPlace === 'string' && keptPlace !== givenPlace) {
    return contrast('its store at', keptPlace, givenPlace);
  }
  if (kept.namespace !== given.namespace) return contrast('the namespace', show(kept.namespace), show(given.namespace));
  if (String(kept.among) === String(given.among)) return undefined;
  return contrast('the worker IDs', describeWorkerIds(kept.among), describeWorkerIds(given.among));
}

function differenceBetween(kept: LeasePlan, given: LeasePlan): string | undefined {
  // A module that is loaded again makes a new client for the same store.
  if (kept.kind.place !== given.kind.place) return "another client than this call's, which does not show its address";
  if (kept.count !== given.count) return contrast('the count', kept.count, given.count);
  return kept.ttlMs === given.ttlMs ? undefined : contrast('ttlMs', kept.ttlMs, given.ttlMs);
}
