// What every store checks of a namespace: the format of its records, their values, and the layout that it belongs to.
import { invalidOption } from '../../checks.js';
import { wallMs } from '../../time.js';
import { type LeaseScope, recordFormat } from '../protocol/records.js';
import { damagedRecord, otherLayout, unknownFormat } from '../protocol/store-errors.js';

export const isOwner = (value: unknown): value is string | null =>
  value === null || (typeof value === 'string' && /^[a-z0-9_-]+$/.test(value));

export const isBound = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;

/** As it was read from the store. */
export interface Header {
  readonly format?: unknown;
  readonly layout?: unknown;
}

/** Why a pool of `scope` must keep out of the namespace, if it must. `where` and `removal` are `damagedRecord`'s. */
export function headerFault(header: Header, scope: LeaseScope, where: string, removal: string): Error | undefined {
  const { format = null, layout } = header;
  if (format !== null && format !== recordFormat) return unknownFormat(where, format);
  if (format === null || typeof layout !== 'string' || layout === '') {
    return damagedRecord(where, 'it lacks format or layout', removal);
  }
  return layout === scope.family ? undefined : otherLayout(scope, layout);
}

/** A default namespace is named after its layout, so a changed layout meets no header that could refuse it. */
export const isDefaultNamespace = ({ namespace, family }: LeaseScope) => namespace === family;

/** Before a namespace is made. `stored` are those that the store shows. */
export function checkNewNamespace(scope: LeaseScope, stored: readonly string[], nowMs = wallMs()): void {
  const own = idRangeOf(scope.family, nowMs);
  if (!own || !isDefaultNamespace(scope) || stored.includes(scope.namespace)) return;
  const near = stored.find((namespace) => {
    const other = idRangeOf(namespace, nowMs);
    return other && Math.abs(other.present - own.present) <= Math.max(other.perYear, own.perYear);
  });
  if (!near) return;
  throw invalidOption(
    `This store has leases for the layout ${near}, and none for this one, ${scope.family}. Their present IDs lie ` +
      "within a year of each other, so one would repeat the other's. Restore the earlier layout's epoch, tick and " +
      'bits. Give the lease a namespace only if the two sets of IDs never share a table.',
  );
}

const yearMs = 365 * 86_400_000;

/** Roughly where the IDs of a family, as `familyOf` names it, are now, and how far they move in a year. */
function idRangeOf(family: string, nowMs: number): { present: number; perYear: number } | undefined {
  const [, epoch, tickMs, shift] = /^epoch(-?\d+)-tick(\d+)-time(\d+)-seq\d+at\d+$/.exec(family) ?? [];
  const perMs = 2 ** Number(shift) / Number(tickMs);
  return epoch ? { present: (nowMs - Number(epoch)) * perMs, perYear: yearMs * perMs } : undefined;
}
