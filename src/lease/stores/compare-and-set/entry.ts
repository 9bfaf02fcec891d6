// The entries that flakepool keeps in a `LeaseStore`. Each is one line of JSON that names its format and layout.
import { show } from '../../../checks.js';
import { escapeNamespace } from '../../lease.js';
import { type LeaseRecord, type LeaseScope, recordFormat } from '../../protocol/records.js';
import { damagedRecord } from '../../protocol/store-errors.js';
import { headerFault, isBound, isOwner } from '../header.js';

/** The entry that gives a namespace to one layout. Every other key is an identity. */
export const headerKey = 'layout';

const removal = 'delete the entry';

export interface Entry {
  /** As stored, for a later release may add to it. */
  readonly text: string;
  readonly record: LeaseRecord;
  /** Counts the writes, so that each changes the text, even where the record stays the same. */
  readonly revision: number;
}

export const isIdentity = (key: string): boolean => /^(0|[1-9]\d{0,18})$/.test(key);

export class EntryFormat {
  readonly header: string;
  readonly #storeName: string;
  readonly #scope: LeaseScope;

  constructor(storeName: string, scope: LeaseScope) {
    this.#storeName = storeName;
    this.#scope = scope;
    this.header = JSON.stringify({ format: recordFormat, layout: scope.family });
  }

  /** The entry that replaces `previous`. */
  write(record: LeaseRecord, previous: Entry | undefined): Entry {
    const revision = ((previous?.revision ?? 0) % Number.MAX_SAFE_INTEGER) + 1;
    const { owner, boundMs } = record;
    const text = JSON.stringify({ format: recordFormat, layout: this.#scope.family, owner, boundMs, revision });
    return { text, record, revision };
  }

  read(identity: string, text: string): Entry {
    const { owner, boundMs, revision } = this.#fieldsOf(identity, text);
    if (isOwner(owner) && isBound(boundMs) && isBound(revision)) return { text, record: { owner, boundMs }, revision };
    throw this.#damaged(
      identity,
      `its owner is ${show(owner)}, its bound ${show(boundMs)} and its revision ${show(revision)}`,
    );
  }

  checkHeader(text: string): void {
    this.#fieldsOf(headerKey, text);
  }

  #fieldsOf(key: string, text: string): Record<string, unknown> {
    let fields: Record<string, unknown>;
    try {
      fields = Object(JSON.parse(text));
    } catch {
      throw this.#damaged(key, `it reads ${show(text)}`);
    }
    const fault = headerFault(fields, this.#scope, this.#where(key), removal);
    if (fault) throw fault;
    return fields;
  }

  #damaged(key: string, problem: string): Error {
    return damagedRecord(this.#where(key), problem, removal);
  }

  #where(key: string): string {
    return `"${key}" of the namespace "${escapeNamespace(this.#scope.namespace)}" in ${this.#storeName}`;
  }
}
