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
  /** Missing where an earlier release made the pool. */
  readonly lease?: { readonly plan: LeasePlan; readonly warnedOf: Set<string> };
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
  explainMissingMethods(name, named.pool);

  const difference = named.lease && differenceOf(named.lease.plan, plan.lease);
  if (difference && !named.lease.warnedOf.has(difference)) {
    named.lease.warnedOf.add(difference);
    warnerOf(plan.onWarning)(
      warningOf(
        'lease-differs',
        `The pool named ${show(name)} keeps its first lease, which has ${difference}. IDs can repeat if another ` +
          'process starts with the other one. Pass the same lease everywhere. Use another name only for IDs that never meet these.',
      ),
    );
  }
  return named.pool;
}

/** An earlier release's copy of the package may have made the pool. */
function explainMissingMethods(name: string, pool: object): void {
  const missing = (method: string) =>
    invalidOption(
      `The pool named ${show(name)} was made by an older copy of flakepool, which has no ${method}(). Install one ` +
        'version throughout (npm ls flakepool lists them), or have the newer copy call getPool first.',
    );
  if (!('takeRuns' in pool)) Object.assign(pool, { takeRuns: () => Promise.reject(missing('takeRuns')) });
  if ('health' in pool) return;
  Object.assign(pool, {
    health() {
      throw missing('health');
    },
  });
}

function differenceOf(kept: LeasePlan, given: LeasePlan): string | undefined {
  const other = (what: string, ours: unknown, theirs: unknown) => `${what} ${ours} where this call has ${theirs}`;
  const [keptPlace, givenPlace] = [kept.kind.place, given.kind.place];
  if (kept.kind.name !== given.kind.name) return other('the store', kept.kind.name, given.kind.name);
  // A lease made by an earlier release does not say where its store is.
  if (keptPlace !== givenPlace && keptPlace !== undefined && givenPlace !== undefined) {
    const areText = typeof keptPlace === 'string' && typeof givenPlace === 'string';
    return areText ? other('its store at', keptPlace, givenPlace) : "another client than this call's";
  }
  if (kept.namespace !== given.namespace) return other('the namespace', show(kept.namespace), show(given.namespace));
  if (String(kept.among) !== String(given.among)) {
    return other('the worker IDs', describeWorkerIds(kept.among), describeWorkerIds(given.among));
  }
  if (kept.count !== given.count) return other('the count', kept.count, given.count);
  return kept.ttlMs === given.ttlMs ? undefined : other('ttlMs', kept.ttlMs, given.ttlMs);
}
