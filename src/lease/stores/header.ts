// What every store keeps for a namespace: the format of its records, and the layout that it belongs to.
import { type LeaseScope, recordFormat } from '../protocol/records.js';
import { damagedRecord, otherLayout, unknownFormat } from '../protocol/store-errors.js';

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
