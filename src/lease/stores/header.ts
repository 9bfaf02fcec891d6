// What every store checks of a namespace: the format of its records, their values, and the layout that it belongs to.
import { invalidOption, show } from '../../checks.js';
import { wallMs } from '../../time.js';
import { type LeaseRecord, type LeaseScope, recordFormat } from '../protocol/records.js';
import { damagedRecord, otherLayout, unknownFormat } from '../protocol/store-errors.js';

/** As they were read from the store. */
export type StoredFields = Readonly<Record<string, unknown>>;

/** For messages: where something is stored, and how to remove it. */
export type Whereabouts = readonly [where: string, removal: string];

export const isBound = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;

export function checkRecord({ owner, boundMs }: StoredFields, [where, removal]: Whereabouts): LeaseRecord {
  const isOwner = owner === null || (typeof owner === 'string' && /^[a-z0-9_-]+$/.test(owner));
  if (isOwner && isBound(boundMs)) return { owner, boundMs };
  throw damagedRecord(where, `its owner is ${show(owner)} and its bound ${show(boundMs)}`, removal);
}

/** Throws if a pool of `scope` must keep out of the namespace. */
export function checkHeader({ format = null, layout }: StoredFields, scope: LeaseScope, [where, removal]: Whereabouts) {
  if (format !== null && format !== recordFormat) throw unknownFormat(where, format);
  if (format === null || typeof layout !== 'string' || layout === '') {
    throw damagedRecord(where, 'it lacks format or layout', removal);
  }
  if (layout !== scope.family) throw otherLayout(scope, layout);
}

export function parseJson(text: string): StoredFields | undefined {
  try {
    return Object(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export const headerJson = ({ family }: LeaseScope) => JSON.stringify({ format: recordFormat, layout: family });

/** The fields of a line of JSON that names its format and layout. */
export function readWithHeader(text: string, scope: LeaseScope, whereabouts: Whereabouts): StoredFields {
  const fields = parseJson(text);
  if (!fields) throw damagedRecord(whereabouts[0], `it reads ${show(text)}`, whereabouts[1]);
  checkHeader(fields, scope, whereabouts);
  return fields;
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
