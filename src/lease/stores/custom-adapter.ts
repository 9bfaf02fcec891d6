// The lease protocol on `list` and `compareAndSet`. Like the holder it does no I/O: it yields each call to a driver, so
// the same code runs on an event loop and in the simulation.
//
// A list may be stale, or show a write that is not durable yet, so it is only a guess at what to compare with. That a
// lease is held, or that a write was lost, is believed only of a `compareAndSet` that gave true.
import { type LeaseRecord, type LeaseReply, type LeaseRequest, type LeaseScope, recordAfter } from '../protocol.js';
import { type Entry, EntryFormat, headerKey, isIdentity } from './custom-entry.js';

export interface Write {
  readonly key: string;
  readonly expected: string | undefined;
  readonly value: string;
}

/** A driver answers `list` with the entries, and `writes` with the outcome of each. It may give up at any step. */
export type Step = { readonly list: true } | { readonly writes: readonly Write[] } | { readonly waitMs: number };
export type Entries = ReadonlyMap<string, string>;
export type WriteOutcome = boolean | Error;
export type Answer = Entries | readonly WriteOutcome[] | undefined;
export type Steps<Result> = Generator<Step, Result, Answer>;

/** One identity of a request, until its answer is known. */
interface Item {
  readonly identity: string;
  readonly index: number;
  /** Values that the store has refused to replace during this request. `undefined` stands for no entry. */
  readonly refuted: Set<string | undefined>;
  answer?: { before?: LeaseRecord; after?: LeaseRecord; proven: boolean };
}

/** Before each list of a request, so that a stale one can catch up. Together they fit in the holder's patience. */
const waitsMs = [0, 0, 20, 80, 300, 600];

export class Adapter {
  readonly #format: EntryFormat;
  /** The latest guess for each identity. It spares a renewal, and a take that follows a read, their list. */
  readonly #known = new Map<string, Entry>();
  /** The entries that this adapter wrote and the store acknowledged. */
  readonly #acknowledged = new WeakSet<Entry>();
  #hasHeader = false;

  constructor(storeName: string, scope: LeaseScope) {
    this.#format = new EntryFormat(storeName, scope);
  }

  *identities(): Steps<string[]> {
    return [...(yield* this.#list([])).keys()].filter(isIdentity);
  }

  *apply(request: LeaseRequest): Steps<LeaseReply> {
    const { op, identities } = request;
    if (op === 'read') {
      if (identities.length > 0) yield* this.#list(identities);
      return { records: identities.map((identity) => this.#known.get(identity)?.record) };
    }
    const items = identities.map((identity, index): Item => ({ identity, index, refuted: new Set() }));
    let open = this.#hasHeader ? yield* this.#settle(request, items, false) : items;
    for (let lists = 0; open.length > 0; lists++) {
      if (lists === waitsMs.length) throw disagreement(this.#hasHeader ? open[0].identity : headerKey);
      if (waitsMs[lists] > 0) yield { waitMs: waitsMs[lists] };
      const entries = yield* this.#list(open.map(({ identity }) => identity));
      if (!entries.has(headerKey)) yield* this.#writeHeader();
      if (this.#hasHeader) open = yield* this.#settle(request, open, true);
    }
    const records = items.map(({ answer }) => answer?.after);
    if (op !== 'renew' || !items.every(({ answer }) => answer?.proven)) return { records };
    return { records, before: items.map(({ answer }) => answer?.before) };
  }

  /** Tries one write for each item, and gives those that are still open. */
  *#settle(request: LeaseRequest, items: readonly Item[], justListed: boolean): Steps<Item[]> {
    const attempts = items.flatMap((item) => {
      const found = this.#known.get(item.identity);
      if (item.refuted.has(found?.text)) return [];
      const after = recordAfter(found?.record, request, item.index);
      const changes = after !== found?.record;
      if (!changes && !justListed) return [];
      if (after && (changes || (found && this.#needsProof(found, request)))) {
        return { item, found, next: this.#format.write(after, found) };
      }
      item.answer = { before: after, after, proven: found !== undefined && this.#acknowledged.has(found) };
      return [];
    });
    const outcomes = yield* this.#write(
      attempts.map(({ item, found, next }) => ({ key: item.identity, expected: found?.text, value: next.text })),
    );
    for (const [index, { item, found, next }] of attempts.entries()) {
      if (outcomes[index] === false) item.refuted.add(found?.text);
      if (outcomes[index] !== true) continue;
      this.#known.set(item.identity, next);
      this.#acknowledged.add(next);
      item.answer = { before: found?.record, after: next.record, proven: true };
    }
    throwFirstError(outcomes);
    return items.filter(({ answer }) => !answer);
  }

  /**
   * Whether a record that the request leaves alone is written again, to learn that it is current and durable: the
   * asker's own, which it will mint under, and another's that would end a lease that still runs.
   */
  #needsProof(found: Entry, request: LeaseRequest): boolean {
    if (request.op !== 'take' && request.op !== 'renew') return false;
    if (found.record.owner === request.owner) return !this.#acknowledged.has(found);
    return request.op === 'renew' && request.runsUntilMs !== null;
  }

  *#list(identities: readonly string[]): Steps<Entries> {
    const entries = (yield { list: true }) as Entries;
    const header = entries.get(headerKey);
    if (header !== undefined) {
      this.#format.checkHeader(header);
      this.#hasHeader = true;
    }
    for (const identity of identities) {
      const text = entries.get(identity);
      if (text === undefined) this.#known.delete(identity);
      else if (text !== this.#known.get(identity)?.text) this.#known.set(identity, this.#format.read(identity, text));
    }
    return entries;
  }

  /** If a rival was first, the next list shows with which layout. */
  *#writeHeader(): Steps<void> {
    const outcomes = yield* this.#write([{ key: headerKey, expected: undefined, value: this.#format.header }]);
    throwFirstError(outcomes);
    if (outcomes[0]) this.#hasHeader = true;
  }

  *#write(writes: readonly Write[]): Steps<readonly WriteOutcome[]> {
    return writes.length > 0 ? ((yield { writes }) as readonly WriteOutcome[]) : [];
  }
}

function throwFirstError(outcomes: readonly WriteOutcome[]): void {
  const error = outcomes.find((outcome) => typeof outcome !== 'boolean');
  if (error) throw error;
}

function disagreement(key: string): Error {
  return new Error(`it keeps refusing to write the entry "${key}", though its list shows no other value than expected`);
}
