// Lease records in a directory, with no lock over it: a stopped process could hold a lock for ever.
//
// A record is the name of an empty file, so renaming it is a compare-and-set that fails if anyone else came first.
// That leaves the first record of an identity, which must be made only once. Its maker hard-links a seed file to
// `N.used`, which fails if that exists, then renames the seed. If it dies in between, the linked seed stands for a
// free record. So `N.used` with no record always means damage, never a free identity.
import { monotonicMs, sleepSync, wallMs } from '../../../time.js';
import { nextTurn } from '../../../waiting.js';
import { randomDigits } from '../../protocol/owner.js';
import {
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
  noOwner,
  type RecordStore,
  recordAfter,
  recordFormat,
  type StoreAddress,
} from '../../protocol/records.js';
import { damagedRecord, unknownFormat } from '../../protocol/store-errors.js';
import { flushDirectory, flushDirectorySync, fs, renameIfFirst, storeErrorOf, succeeds, touch } from './files.js';
import { hostNamespace, namespacesIn, stemOf } from './namespace.js';

/** An identity's state: `file` is what the next write renames, if there is anything. */
interface Entry {
  readonly file?: string;
  readonly record?: LeaseRecord;
}

/** Work that yields wherever its caller may let the event loop run. */
type Pausable<Result> = Generator<void, Result>;

const recordName = /^\d+\.v(\d+)\.(.*)$/;
const recordBody = /^(\d{1,16})\.([a-z0-9_-]+)$/;
// A listing can miss a file that is being renamed, and a write can lose a race, but not this often in a row.
const mostAttempts = 50;
const usualStretchMs = 1;
/** The year 2100, which a file's time can hold. */
const farFileTimeMs = 4_102_444_800_000;
// Where other work holds the event loop for long, short stretches would make a renewal too late.
const leastShareOfLoop = 0.1;

export class HostStore implements RecordStore {
  readonly name: string;
  readonly address: StoreAddress;
  readonly #namespace: ReturnType<typeof hostNamespace>;
  /** The last state seen of each identity. A write may start from it without a listing: it fails if that is stale. */
  readonly #lastSeen = new Map<string, Entry>();

  constructor(address: StoreAddress) {
    this.address = address;
    this.name = `the lease directory ${address.dir}`;
    this.#namespace = hostNamespace(address);
  }

  /** Only the flush is slower than a trip to another thread, so the rest is done here, in short stretches. */
  async send(request: LeaseRequest): Promise<LeaseReply> {
    try {
      const steps = this.#apply(request);
      let pauseAtMs = monotonicMs() + usualStretchMs;
      let step = steps.next();
      for (; !step.done; step = steps.next()) {
        const pausedAtMs = monotonicMs();
        if (pausedAtMs < pauseAtMs) continue;
        await nextTurn();
        const resumedAtMs = monotonicMs();
        pauseAtMs = resumedAtMs + Math.max(usualStretchMs, (resumedAtMs - pausedAtMs) * leastShareOfLoop);
      }
      if (raisesBounds(request)) await flushDirectory(this.#namespace.path);
      return step.value;
    } catch (error) {
      throw storeErrorOf(this.address.dir, error);
    }
  }

  sendSync(request: LeaseRequest): LeaseReply {
    try {
      const steps = this.#apply(request);
      let step = steps.next();
      while (!step.done) step = steps.next();
      if (raisesBounds(request)) flushDirectorySync(this.#namespace.path);
      return step.value;
    } catch (error) {
      throw storeErrorOf(this.address.dir, error);
    }
  }

  async identities(): Promise<string[]> {
    try {
      this.#namespace.check();
      return this.#namespace.identities();
    } catch (error) {
      throw storeErrorOf(this.address.dir, error);
    }
  }

  async namespaces(): Promise<string[]> {
    return namespacesIn(this.address.dir);
  }

  *#apply(request: LeaseRequest): Pausable<LeaseReply> {
    if (!this.#namespace.check() && raisesBounds(request)) this.#namespace.create();
    const { op, identities } = request;
    const before: (LeaseRecord | undefined)[] = identities.map(() => undefined);
    const records = [...before];
    const touchMs = fileTimeFor(request);
    /** False if another process came first. */
    const applyTo = (index: number, entry: Entry): boolean => {
      const record = recordAfter(entry.record, request, index);
      before[index] = records[index] = entry.record;
      if (!record || record === entry.record) return true;
      if (!this.#write(identities[index], entry, record, touchMs)) return false;
      records[index] = record;
      return true;
    };

    let pending = [...identities.keys()];
    // The first attempt goes by memory, and each later one by a listing.
    for (let attempt = 0; pending.length > 0; attempt++) {
      if (attempt > 2) sleepSync(1);
      const filesOf = attempt > 0 ? this.#filesOf(identities) : undefined;
      const unsettled: number[] = [];
      for (const index of pending) {
        const files = filesOf?.get(identities[index]) ?? [];
        const entry = filesOf ? this.#entryIn(identities[index], files) : this.#rememberedFor(request, index);
        if (!entry || !applyTo(index, entry)) unsettled.push(index);
        if (!entry && attempt === mostAttempts) throw this.#notOneRecord(identities[index], files);
        if (files.length > 0 || op !== 'read') yield;
      }
      pending = unsettled;
      if (attempt < mostAttempts || pending.length === 0) continue;
      // On Windows a paused process can keep a record from changing. A taker does better to try other identities.
      if (op === 'take') break;
      throw Object.assign(new Error('other processes kept its records busy'), { code: 'EBUSY' });
    }
    if (records.some((record, index) => record !== before[index])) this.#namespace.touchHeader(touchMs);
    return { records, before };
  }

  #filesOf(identities: readonly string[]): Map<string, string[]> {
    const filesOf = new Map(identities.map((identity): [string, string[]] => [identity, []]));
    for (const file of this.#namespace.files()) filesOf.get(stemOf(file))?.push(file);
    return filesOf;
  }

  /** Only for a write, which proves that the memory was right. After a lapse anything may have happened, so it looks. */
  #rememberedFor(request: LeaseRequest, index: number): Entry | undefined {
    if (request.op === 'renew' && request.runsUntilMs === null) return undefined;
    const entry = this.#lastSeen.get(request.identities[index]);
    return entry && recordAfter(entry.record, request, index) !== entry.record ? entry : undefined;
  }

  /** `undefined` where the listing shows no single state, as in the middle of a rename. */
  #entryIn(identity: string, files: readonly string[]): Entry | undefined {
    this.#lastSeen.delete(identity);
    const records = files.filter(isRecord);
    if (records.length > 1) return undefined;
    if (records.length === 1) {
      const entry = { file: records[0], record: this.#parse(identity, records[0]) };
      this.#lastSeen.set(identity, entry);
      return entry;
    }
    if (!files.some(isUsedMark)) return {};
    const seed = files.find((file) => isSeed(file) && this.#linkCount(file) === 2);
    return seed === undefined ? undefined : { file: seed };
  }

  #linkCount(file: string): number | undefined {
    return fs.statSync(this.#namespace.pathOf(file), { throwIfNoEntry: false })?.nlink;
  }

  #parse(identity: string, file: string): LeaseRecord {
    const [, format, body = ''] = recordName.exec(file) ?? [];
    if (format && format !== String(recordFormat)) throw unknownFormat(this.#namespace.pathOf(file), Number(format));
    const [, boundMs, owner] = recordBody.exec(body) ?? [];
    if (!owner || !Number.isSafeInteger(Number(boundMs))) {
      throw this.#damaged(identity, `the name ${file} cannot be read`);
    }
    return { owner: owner === noOwner ? null : owner, boundMs: Number(boundMs) };
  }

  /** False if another process changed the identity first. */
  #write(identity: string, entry: Entry, record: LeaseRecord, touchMs: number): boolean {
    const namespace = this.#namespace;
    const from = namespace.pathOf(entry.file ?? `${identity}.seed.${randomDigits()}`);
    const usedMark = namespace.pathOf(`${identity}.used`);
    if (entry.file === undefined) {
      if (!succeeds(() => plantSeed(from, usedMark), 'ENOENT', 'EEXIST')) return false;
      if (touchMs === farFileTimeMs) touch(from, touchMs);
    } else {
      if (!touch(from, touchMs)) return false;
      // The mark is a file of its own only in a copy of the directory. Otherwise it is the record, which may by now be
      // a reservation, whose time must stay.
      const links = this.#linkCount(`${identity}.used`);
      if (links === 1) touch(usedMark, touchMs);
      if (links === undefined) succeeds(() => fs.linkSync(from, usedMark), 'ENOENT', 'EEXIST');
    }
    const file = `${identity}.v${recordFormat}.${record.boundMs}.${record.owner ?? noOwner}`;
    // Earlier releases would take a name that starts with the identity for a second record.
    if (!renameIfFirst(from, namespace.pathOf(file), namespace.pathOf(`lock-${identity}`))) return false;
    this.#lastSeen.set(identity, { file, record });
    return true;
  }

  #notOneRecord(identity: string, files: readonly string[]): Error {
    return this.#damaged(identity, `it should have one record file, and has ${files.filter(isRecord).length}`);
  }

  #damaged(identity: string, problem: string): Error {
    return damagedRecord(this.#namespace.pathOf(`${identity}.*`), problem, 'delete those files');
  }
}

const isUsedMark = (file: string) => /^\d+\.used$/.test(file);
const isSeed = (file: string) => /^\d+\.seed\./.test(file);
const isRecord = (file: string) => !isUsedMark(file) && !isSeed(file);

/** Only these need a namespace and a flush. A release that a power cut undoes leaves a bound too high, which is safe. */
const raisesBounds = ({ op }: LeaseRequest) => op === 'take' || op === 'renew';

/** Nobody renews a reservation, so a tool that deletes old files must never find its files old. */
function fileTimeFor(request: LeaseRequest): number {
  if (request.op === 'read') return 0;
  return 'boundMs' in request && request.boundMs > farFileTimeMs ? farFileTimeMs : wallMs();
}

function plantSeed(seed: string, usedMark: string): void {
  fs.closeSync(fs.openSync(seed, 'wx'));
  try {
    fs.linkSync(seed, usedMark);
  } catch (error) {
    fs.rmSync(seed, { force: true });
    throw error;
  }
}
