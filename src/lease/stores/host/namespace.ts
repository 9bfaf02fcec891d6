// A namespace's directory in the host store, and the header that says whose it is.
import { join, sep } from 'node:path';
import { escapeNamespace } from '../../lease.js';
import { randomDigits } from '../../protocol/owner.js';
import type { StoreAddress } from '../../protocol/records.js';
import { damagedRecord } from '../../protocol/store-errors.js';
import { checkNewNamespace, headerJson, isDefaultNamespace, readWithHeader } from '../header.js';
import { createFlushed, flushDirectorySync, fs, makeDirectory, succeeds, touch, unlessMissing } from './files.js';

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

export function hostNamespace({ dir, scope }: StoreAddress) {
  const path = join(dir, directoryStart + escapeNamespace(scope.namespace));
  const pathOf = (file: string) => path + sep + file;
  const headerPath = pathOf('namespace.json');
  const removal = `delete the directory ${path}`;
  /** The namespace is named after this layout, or its header has been seen to name it. */
  let isLayoutKnown = isDefaultNamespace(scope);

  /** Empty where the namespace has not been made. */
  const files = () => unlessMissing(() => fs.readdirSync(path)) ?? [];
  const identities = () => [...new Set(files().map(stemOf))].filter((stem) => /^\d+$/.test(stem));

  /** Refuses another format or layout. False if there is no header yet, or none since a cleaner came. */
  function check(): boolean {
    if (readHeader()) return true;
    if (isLayoutKnown || identities().length === 0) return false;
    // Those records may be a rival's that has only just made the namespace.
    if (readHeader()) return true;
    throw damagedRecord(headerPath, 'it is missing', removal);
  }

  /** The header is written aside and linked into place, so that no one sees half of it, and only one layout wins. */
  function create(): void {
    checkNewNamespace(scope, namespacesIn(dir));
    makeDirectory(path);
    const draft = join(dir, `draft-${randomDigits()}`);
    try {
      createFlushed(draft, `${headerJson(scope)}\n`);
      succeeds(() => fs.linkSync(draft, headerPath), 'EEXIST');
    } finally {
      fs.rmSync(draft, { force: true });
    }
    flushDirectorySync(dir);
    readHeader();
  }

  /** Never backwards: the header must last as long as any record. */
  function touchHeader(timeMs: number): void {
    const touchedMs = fs.statSync(headerPath, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (touchedMs < timeMs) touch(headerPath, timeMs);
  }

  function readHeader(): boolean {
    const text = unlessMissing(() => fs.readFileSync(headerPath, 'utf8'));
    if (text === undefined) return false;
    readWithHeader(text, scope, [headerPath, removal]);
    isLayoutKnown = true;
    return true;
  }

  return { path, pathOf, files, identities, check, create, touchHeader };
}
