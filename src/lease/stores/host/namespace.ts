// A namespace's directory in the host store, and the header that says whose it is.
import { join, sep } from 'node:path';
import { escapeNamespace } from '../../lease.js';
import { randomDigits } from '../../protocol/owner.js';
import type { StoreAddress } from '../../protocol/records.js';
import { damagedRecord } from '../../protocol/store-errors.js';
import { checkNewNamespace, headerJson, isDefaultNamespace, readWithHeader } from '../header.js';
import { createFlushed, flushDirectorySync, fs, makeDirectory, succeeds, touch, unlessMissing } from './files.js';

const headerFile = 'namespace.json';
const directoryStart = 'ns-';

export function namespacesIn(dir: string): string[] {
  const names = fs.existsSync(dir) ? fs.readdirSync(dir) : [];
  return names.filter((name) => name.startsWith(directoryStart)).map((name) => name.slice(directoryStart.length));
}

/** A file belongs to the identity that its name gives before the first dot. Every release ignores other files. */
export function stemOf(file: string): string {
  const dot = file.indexOf('.');
  return dot < 0 ? file : file.slice(0, dot);
}

export class HostNamespace {
  readonly path: string;
  readonly #address: StoreAddress;
  readonly #headerPath: string;
  readonly #removal: string;
  /** The namespace is named after this layout, or its header has been seen to name it. */
  #isLayoutKnown: boolean;

  constructor(address: StoreAddress) {
    this.#address = address;
    this.path = join(address.dir, directoryStart + escapeNamespace(address.scope.namespace));
    this.#headerPath = this.pathOf(headerFile);
    this.#removal = `delete the directory ${this.path}`;
    this.#isLayoutKnown = isDefaultNamespace(address.scope);
  }

  pathOf(file: string): string {
    return this.path + sep + file;
  }

  /** Empty where the namespace has not been made. */
  files(): string[] {
    return unlessMissing(() => fs.readdirSync(this.path)) ?? [];
  }

  identities(): string[] {
    return [...new Set(this.files().map(stemOf))].filter((stem) => /^\d+$/.test(stem));
  }

  /** Refuses another format or layout. False if there is no header yet, or none since a cleaner came. */
  check(): boolean {
    if (this.#checkHeader()) return true;
    if (this.#isLayoutKnown || this.identities().length === 0) return false;
    // Those records may be a rival's that has only just made the namespace.
    if (this.#checkHeader()) return true;
    throw damagedRecord(this.#headerPath, 'it is missing', this.#removal);
  }

  /** Built aside and moved into place, so that no one sees a new namespace without its header, or half a header. */
  create(): void {
    const { dir, scope } = this.#address;
    checkNewNamespace(scope, namespacesIn(dir));
    const draft = join(dir, `draft-${randomDigits()}`);
    const header = join(draft, headerFile);
    makeDirectory(draft);
    try {
      createFlushed(header, `${headerJson(scope)}\n`);
      try {
        fs.renameSync(draft, this.path);
      } catch (error) {
        if (!fs.existsSync(this.path)) throw error;
        succeeds(() => fs.linkSync(header, this.#headerPath), 'EEXIST');
      }
    } finally {
      if (fs.existsSync(draft)) fs.rmSync(draft, { recursive: true, force: true });
    }
    flushDirectorySync(dir);
    this.#checkHeader();
  }

  /** Never backwards: the header must last as long as any record. */
  touch(timeMs: number): void {
    const touchedMs = fs.statSync(this.#headerPath, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (touchedMs < timeMs) touch(this.#headerPath, timeMs);
  }

  #checkHeader(): boolean {
    const text = unlessMissing(() => fs.readFileSync(this.#headerPath, 'utf8'));
    if (text === undefined) return false;
    readWithHeader(text, this.#address.scope, [this.#headerPath, this.#removal]);
    this.#isLayoutKnown = true;
    return true;
  }
}
