// Lease records in a directory, with no lock: a stopped process could hold a lock for ever.
//
// A record is the name of an empty file, so renaming it is a compare-and-set that fails if anyone else came first.
// That leaves the first record of an identity, which must be made only once. Its maker hard-links a seed file to
// `N.used`, which fails if that exists, then renames the seed. If it dies in between, the linked seed stands for a
// free record. So `N.used` with no record always means damage, never a free identity.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { FlakepoolError, messageOf } from '../../errors.js';
import { sleepSync } from '../../time.js';
import { escapeNamespace } from '../lease.js';
import {
  type LeaseRecord,
  type LeaseReply,
  type LeaseRequest,
  noOwner,
  type RecordStore,
  recordAfter,
  recordFormat,
  type StoreAddress,
} from '../protocol.js';
import { damagedRecord, otherLayout, unknownFormat } from '../store-errors.js';

/** An identity's present state: `file` is what the next write renames, if there is anything. */
interface Entry {
  file?: string;
  record?: LeaseRecord;
}

const headerFile = 'namespace.json';
const recordName = /^\d+\.v(\d+)\.(.*)$/;
const recordBody = /^(\d{1,16})\.([a-z0-9_-]+)$/;
// A listing can miss a file that is being renamed, and a write can lose a race, but not this often in a row.
const mostAttempts = 50;
const isWindows = process.platform === 'win32';
const passingCodes = ['EMFILE', 'ENFILE', 'EAGAIN', 'EBUSY', 'ENOENT', 'ESTALE', ...(isWindows ? ['EPERM'] : [])];

export class HostStore implements RecordStore {
  readonly name: string;
  readonly address: StoreAddress;
  readonly #path: string;

  constructor(address: StoreAddress) {
    this.address = address;
    this.name = `the lease directory ${address.dir}`;
    this.#path = join(address.dir, `ns-${escapeNamespace(address.scope.namespace)}`);
  }

  /** Only the flush is slow, so only the flush leaves the thread. */
  async send(request: LeaseRequest): Promise<LeaseReply> {
    try {
      const reply = this.#apply(request);
      if (mustSurviveCrash(request)) await flush(this.#path);
      return reply;
    } catch (error) {
      throw this.#classify(error);
    }
  }

  sendSync(request: LeaseRequest): LeaseReply {
    try {
      const reply = this.#apply(request);
      if (mustSurviveCrash(request)) flushSync(this.#path);
      return reply;
    } catch (error) {
      throw this.#classify(error);
    }
  }

  async identities(): Promise<string[]> {
    try {
      return [...this.#list().keys()].filter((identity) => /^\d+$/.test(identity));
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return [];
      throw this.#classify(error);
    }
  }

  #classify(error: unknown): unknown {
    const passes = error instanceof FlakepoolError || passingCodes.includes(codeOf(error));
    return passes ? error : unusableDirectory(this.address.dir, error);
  }

  #apply(request: LeaseRequest): LeaseReply {
    this.#checkHeader();
    const records: (LeaseRecord | undefined)[] = request.identities.map(() => undefined);
    const before = [...records];
    const pending = new Map(request.identities.map((identity, index) => [identity, index]));
    for (let attempt = 1; pending.size > 0; attempt++) {
      if (attempt > 2) sleepSync(1);
      const filesOf = this.#list();
      for (const [identity, index] of pending) {
        const files = filesOf.get(identity) ?? [];
        const entry = this.#entryIn(files);
        const record = entry && recordAfter(entry.record, request, index);
        if (entry && (!record || record === entry.record || this.#write(identity, entry, record))) {
          before[index] = entry.record;
          records[index] = record;
          pending.delete(identity);
        } else if (attempt === mostAttempts) {
          if (entry) throw Object.assign(new Error('other processes kept changing it'), { code: 'EBUSY' });
          throw this.#damaged(identity, `it should have one record file, and has ${files.filter(isRecord).length}`);
        }
      }
    }
    return request.op === 'renew' ? { records, before } : { records };
  }

  #list(): Map<string, string[]> {
    const filesOf = new Map<string, string[]>();
    for (const file of fs.readdirSync(this.#path)) {
      const identity = identityIn(file);
      filesOf.set(identity, [...(filesOf.get(identity) ?? []), file]);
    }
    return filesOf;
  }

  /** `undefined` where the listing shows no single state, as in the middle of a rename. */
  #entryIn(files: readonly string[]): Entry | undefined {
    const records = files.filter(isRecord);
    if (records.length > 1) return undefined;
    if (records.length === 1) return { file: records[0], record: this.#parse(records[0]) };
    if (!files.some(isUsedMark)) return {};
    const linkCount = (file: string) => fs.statSync(join(this.#path, file), { throwIfNoEntry: false })?.nlink;
    const seed = files.find((file) => isSeed(file) && linkCount(file) === 2);
    return seed === undefined ? undefined : { file: seed };
  }

  #parse(file: string): LeaseRecord {
    const [, format, body = ''] = recordName.exec(file) ?? [];
    if (format && format !== String(recordFormat)) throw unknownFormat(join(this.#path, file), Number(format));
    const [, boundMs, owner] = recordBody.exec(body) ?? [];
    if (!owner || !Number.isSafeInteger(Number(boundMs))) {
      throw this.#damaged(identityIn(file), `the name ${file} cannot be read`);
    }
    return { owner: owner === noOwner ? null : owner, boundMs: Number(boundMs) };
  }

  /** False if another process changed the identity first. */
  #write(identity: string, entry: Entry, { owner, boundMs }: LeaseRecord): boolean {
    const from = join(this.#path, entry.file ?? `${identity}.seed.${randomUUID()}`);
    try {
      if (entry.file === undefined) {
        fs.closeSync(fs.openSync(from, 'wx'));
        try {
          fs.linkSync(from, join(this.#path, `${identity}.used`));
        } catch (error) {
          fs.rmSync(from, { force: true });
          throw error;
        }
      }
      fs.renameSync(from, join(this.#path, `${identity}.v${recordFormat}.${boundMs}.${owner ?? noOwner}`));
      return true;
    } catch (error) {
      if (['ENOENT', 'EEXIST'].includes(codeOf(error))) return false;
      throw error;
    }
  }

  #damaged(identity: string, problem: string): FlakepoolError {
    return damagedRecord(join(this.#path, `${identity}.*`), problem, 'delete those files');
  }

  #checkHeader(): void {
    if (!fs.existsSync(this.#path)) this.#createNamespace();
    const path = join(this.#path, headerFile);
    const damaged = (problem: string) => damagedRecord(path, problem, `delete the directory ${this.#path}`);
    let header: { format?: unknown; layout?: unknown };
    try {
      header = Object(JSON.parse(fs.readFileSync(path, 'utf8')));
    } catch (error) {
      if (codeOf(error) === 'ENOENT') throw damaged('it is missing');
      throw codeOf(error) ? error : damaged('it is empty or not JSON');
    }
    if (header.format !== undefined && header.format !== recordFormat) throw unknownFormat(path, header.format);
    if (!header.format || !header.layout || typeof header.layout !== 'string')
      throw damaged('it lacks format or layout');
    if (header.layout !== this.address.scope.family) throw otherLayout(this.address.scope, header.layout);
  }

  /** Built aside and renamed into place, so that no one sees a namespace without its header. */
  #createNamespace(): void {
    const draft = join(this.address.dir, `draft-${randomUUID()}`);
    makeDirectory(draft);
    try {
      const header = JSON.stringify({ format: recordFormat, layout: this.address.scope.family });
      fs.writeFileSync(join(draft, headerFile), `${header}\n`, { flush: true });
      flushSync(draft);
      fs.renameSync(draft, this.#path);
    } catch (error) {
      fs.rmSync(draft, { recursive: true, force: true });
      if (!fs.existsSync(this.#path)) throw error;
    }
    flushSync(this.address.dir);
  }
}

const identityIn = (file: string) => file.split('.', 1)[0];
const isUsedMark = (file: string) => /^\d+\.used$/.test(file);
const isSeed = (file: string) => /^\d+\.seed\./.test(file);
const isRecord = (file: string) => !isUsedMark(file) && !isSeed(file);
const codeOf = (error: unknown) => String((error as { code?: unknown }).code ?? '');

/** A release that a power cut undoes only leaves the bound higher than it need be. */
const mustSurviveCrash = ({ op }: LeaseRequest) => op === 'take' || op === 'renew';

/** Node's own recursive `mkdir` never returns under a parent that refuses with ENOENT, as /proc does. */
function makeDirectory(path: string): void {
  if (!fs.existsSync(dirname(path)) && dirname(path) !== path) makeDirectory(dirname(path));
  try {
    fs.mkdirSync(path);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw unusableDirectory(dirname(path), error);
  }
}

// Windows cannot flush a directory.
function flushSync(dir: string): void {
  if (isWindows) return;
  const descriptor = fs.openSync(dir, 'r');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

async function flush(dir: string): Promise<void> {
  if (isWindows) return;
  const descriptor = fs.openSync(dir, 'r');
  await promisify(fs.fsync)(descriptor).finally(() => fs.closeSync(descriptor));
}

export function unusableDirectory(dir: string, cause: unknown): FlakepoolError {
  return new FlakepoolError(
    'ERR_LEASE_STORE',
    `The lease directory ${dir} cannot be used: ${messageOf(cause)}. Replicas that share no directory need ` +
      'redisLease, postgresLease, or memoryLease with a range of their own. On a single host, make the directory ' +
      'writable with space to spare, or name another with FLAKEPOOL_STATE_DIR or dir.',
    { cause },
  );
}
