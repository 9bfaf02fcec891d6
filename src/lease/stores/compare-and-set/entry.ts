// The entries that flakepool keeps in a `LeaseStore`. Each is one line of JSON that names its format and layout.
import { show } from '../../../checks.js';
import { type LeaseRecord, type LeaseScope, recordFormat } from '../../protocol/records.js';
import { damagedRecord } from '../../protocol/store-errors.js';
import { checkRecord, isBound, readWithHeader, type Whereabouts } from '../header.js';

/** The entry that gives a namespace to one layout. Every other key is an identity. */
export const headerKey = 'layout';

export interface Entry {
  /** As stored, for a later release may add to it. */
  readonly text: string;
  readonly record: LeaseRecord;
  /** Counts the writes, so that each changes the text, even where the record stays the same. */
  readonly revision: number;
}

export const isIdentity = (key: string): boolean => /^(0|[1-9]\d{0,18})$/.test(key);

export function entryAfter(previous: Entry | undefined, record: LeaseRecord, scope: LeaseScope): Entry {
  const revision = ((previous?.revision ?? 0) % Number.MAX_SAFE_INTEGER) + 1;
  const { owner, boundMs } = record;
  const text = JSON.stringify({ format: recordFormat, layout: scope.family, owner, boundMs, revision });
  return { text, record, revision };
}

export function readEntry(text: string, scope: LeaseScope, whereabouts: Whereabouts): Entry {
  const { revision, ...fields } = readWithHeader(text, scope, whereabouts);
  if (isBound(revision)) return { text, record: checkRecord(fields, whereabouts), revision };
  throw damagedRecord(whereabouts[0], `its revision is ${show(revision)}`, whereabouts[1]);
}
