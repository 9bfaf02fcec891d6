// The lease protocol on `list` and `compareAndSet`. Like the holder it does no I/O: it yields each call to a driver, so
// the same code runs on an event loop and in the simulation.
//
// A list may be stale, or show a write that is not durable yet, so it is only a guess at what to compare with. That a
// lease is held, or that a write was lost, is believed only of a `compareAndSet` that gave true.
import { escapeNamespace } from '../../lease.js';
import { showsLostWrite } from '../../protocol/lost-writes.js';
import {
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
  type LeaseScope,
  recordAfter,
} from '../../protocol/records.js';
import { headerJson, readWithHeader, type Whereabouts } from '../header.js';
import { type Entry, entryAfter, headerKey, isIdentity, readEntry } from './entry.js';

export interface Write {
  readonly key: string;
  readonly expected: string | undefined;
  readonly value: string;
}

/**
 * A driver answers `list` with the entries, of which it may leave out all but those named, and `writes` with the outcome
 * of each. It may give up at any step.
 */
export type AdapterStep =
  { readonly list: readonly string[] | 'all' } | { readonly writes: readonly Write[] } | { readonly waitMs: number };
export type Entries = ReadonlyMap<string, string>;
export type WriteOutcome = boolean | Error;
export type Answer = Entries | readonly WriteOutcome[] | undefined;
export type AdapterSteps<Result> = Generator<AdapterStep, Result, Answer>;

type WriteRequest = Exclude<LeaseRequest, { op: 'read' }>;

/** One identity of a request, until its answer is known. */
interface Item {
  readonly identity: string;
  readonly index: number;
  readonly mayCreate: boolean;
  /** Values that the store has refused to replace during this request. `undefined` stands for no entry. */
  readonly refuted: Set<string | undefined>;
  answer?: { before?: LeaseRecord; after?: LeaseRecord };
}

/** Before each list of a request, so that a stale one can catch up. Together they fit in the holder's patience. */
const waitsMs = [0, 0, 20, 80, 300, 600];

export class Adapter {
  /** The namespace's header has been seen or written. */
  hasHeader = false;
  readonly #whereaboutsOf: (key: string) => Whereabouts;
  readonly #scope: LeaseScope;
  /** The latest guess for each identity. It spares a renewal, and a take that follows a read, their list. */
  readonly #known = new Map<string, Entry>();
  /** By owner and identity, the highest bound that the store acknowledged. */
  readonly #held = new Map<string, Map<string, number>>();

  constructor(storeName: string, scope: LeaseScope) {
    const inNamespace = `of the namespace "${escapeNamespace(scope.namespace)}" in ${storeName}`;
    this.#whereaboutsOf = (key) => [`"${key}" ${inNamespace}`, 'delete the entry'];
    this.#scope = scope;
  }

  *identities(): AdapterSteps<string[]> {
    return [...(yield* this.#list('all')).keys()].filter(isIdentity);
  }

  /** Unless it `mayCreate`, an identity that has no entry is left without one. */
  *apply(request: LeaseRequest, mayCreate = true): AdapterSteps<LeaseReply> {
    const { identities } = request;
    if (request.op === 'read') {
      if (identities.length > 0) yield* this.#list(identities);
      return { records: identities.map((identity) => this.#known.get(identity)?.record) };
    }
    const items = identities.map((identity, index): Item => ({ identity, index, mayCreate, refuted: new Set() }));
    if (!this.hasHeader) yield* this.#writeHeader();
    let open = this.hasHeader ? yield* this.#settle(request, items, false) : items;
    for (let lists = 0; open.length > 0; lists++) {
      if (lists === waitsMs.length) throw disagreement(this.hasHeader ? open[0].identity : headerKey);
      if (waitsMs[lists] > 0) yield { waitMs: waitsMs[lists] };
      const entries = yield* this.#list(open.map(({ identity }) => identity));
      if (!entries.has(headerKey)) yield* this.#writeHeader();
      if (this.hasHeader) open = yield* this.#settle(request, open, true);
    }
    if (request.op === 'release') this.#held.delete(request.owner);
    const records = items.map(({ answer }) => answer?.after);
    return request.op === 'take' ? { records } : { records, before: items.map(({ answer }) => answer?.before) };
  }

  /** Tries one write for each item, and gives those that are still open. */
  *#settle(request: WriteRequest, items: readonly Item[], justListed: boolean): AdapterSteps<Item[]> {
    const attempts = items.flatMap((item) => {
      const found = this.#known.get(item.identity);
      const before = found?.record;
      const after = before || item.mayCreate ? recordAfter(before, request, item.index) : undefined;
      if (item.refuted.has(found?.text) || (after === before && !justListed)) return [];
      const record = after === before ? this.#proofOf(found, item.identity, request) : after;
      if (record) return { item, found, next: entryAfter(found, record, this.#scope), answer: { before, after } };
      item.answer = { before, after };
      return [];
    });
    const outcomes = yield* this.#write(
      attempts.map(({ item, found, next }) => ({ key: item.identity, expected: found?.text, value: next.text })),
    );
    for (const [index, { item, found, next, answer }] of attempts.entries()) {
      if (outcomes[index] === false) item.refuted.add(found?.text);
      if (outcomes[index] !== true) continue;
      item.answer = answer;
      this.#known.set(item.identity, next);
      if (next.record.owner === request.owner) this.#noteHeld(request.owner, item.identity, next.record.boundMs);
    }
    const error = outcomes.find((outcome) => typeof outcome !== 'boolean');
    if (error) throw error;
    return items.filter(({ answer }) => !answer);
  }

  /**
   * Where the request changes nothing, what to write all the same, to learn that the list is right. That is needed of
   * a record that the asker would rely on as its own, and of one that would tell it that a write was lost.
   */
  #proofOf(found: Entry | undefined, identity: string, { op, owner }: WriteRequest): LeaseRecord | undefined {
    if (found?.record.owner === owner) return found.record;
    const heldMs = this.#held.get(owner)?.get(identity);
    if (op === 'take' || heldMs === undefined) return undefined;
    if (!showsLostWrite(found?.record, owner, heldMs, true)) return undefined;
    // Only creating an entry shows that there was none. A released one holds nobody up, and restores the bound.
    return found?.record ?? { owner: null, boundMs: heldMs };
  }

  /** Acknowledgements may arrive out of order. */
  #noteHeld(owner: string, identity: string, boundMs: number): void {
    const held = this.#held.get(owner) ?? new Map<string, number>();
    this.#held.set(owner, held.set(identity, Math.max(held.get(identity) ?? 0, boundMs)));
  }

  *#list(identities: readonly string[] | 'all'): AdapterSteps<Entries> {
    const entries = (yield { list: identities === 'all' ? identities : [headerKey, ...identities] }) as Entries;
    const header = entries.get(headerKey);
    if (header !== undefined) {
      readWithHeader(header, this.#scope, this.#whereaboutsOf(headerKey));
      this.hasHeader = true;
    }
    for (const identity of identities === 'all' ? [] : identities) {
      const text = entries.get(identity);
      if (text === this.#known.get(identity)?.text) continue;
      if (text === undefined) this.#known.delete(identity);
      else this.#known.set(identity, readEntry(text, this.#scope, this.#whereaboutsOf(identity)));
    }
    return entries;
  }

  /** If a rival was first, the next list shows with which layout. */
  *#writeHeader(): AdapterSteps<void> {
    const [outcome] = yield* this.#write([{ key: headerKey, expected: undefined, value: headerJson(this.#scope) }]);
    if (typeof outcome !== 'boolean') throw outcome;
    if (outcome) this.hasHeader = true;
  }

  *#write(writes: readonly Write[]): AdapterSteps<readonly WriteOutcome[]> {
    return writes.length > 0 ? ((yield { writes }) as readonly WriteOutcome[]) : [];
  }
}

function disagreement(key: string): Error {
  return new Error(`it keeps refusing to write the entry "${key}", though its list shows no other value than expected`);
}
