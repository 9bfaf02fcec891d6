// What the tests of the commands that read files share.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { onTestFinished } from 'vitest';
import { idSourceOf } from '../../dist/cli/file-flags.js';
import { readIds as batchesOfIds } from '../../dist/files/ids/read.js';
import { batchesOf } from '../../dist/files/stamping/job.js';

/** A directory that holds these files until the test ends. */
export function folderWith(files = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'flakepool-files-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(dir, name), content);
  return dir;
}

export function chunksOf(content, size = 65_536) {
  const bytes = Buffer.from(content);
  const count = Math.ceil(bytes.length / size);
  return Readable.from(Array.from({ length: count }, (_, index) => bytes.subarray(index * size, (index + 1) * size)));
}

/** Stamps in this process, with the IDs 1, 2 and so on. `name` is the file's. With no `size`, it is a pipe. */
export async function stampRows(content, { name = '', size, ...options } = {}, chunkSize = undefined) {
  const input = { name, size, read: () => chunksOf(content, chunkSize) };
  const pieces = [];
  let messages;
  let count = 0;
  for await (const slots of batchesOf({ input, column: 'id', ...options })) {
    ({ messages } = slots);
    const ids = BigUint64Array.from({ length: slots.idCount }, () => BigInt(++count));
    pieces.push(Buffer.from(slots.write(ids)));
  }
  return { bytes: Buffer.concat(pieces), messages };
}

/** In a pattern, « and » are around what stamp should add, and ‹ and › around what it should take away. */
export const unstamped = (pattern) => pattern.replace(/«.*?»|[‹›]/g, '');
export const stamped = (pattern) => pattern.replace(/‹.*?›|[«»]|@(?=\d)/g, '');

/** Reads IDs in this process, as decode and verify do. */
export async function readIds(content, flags = {}, chunkSize = undefined) {
  const found = { ids: [], lines: [], problems: [] };
  for await (const batch of batchesOfIds(
    { name: 'rows', read: () => chunksOf(content, chunkSize) },
    idSourceOf(flags),
  )) {
    found.ids.push(...batch.ids.subarray(0, batch.count));
    found.lines.push(...batch.lines.subarray(0, batch.count));
    found.problems.push(...batch.problems.map(({ line, message }) => `${line}: ${message}`));
  }
  return found;
}

export const encodings = {
  'UTF-8': (text) => Buffer.from(text),
  'UTF-8 with a mark': (text) => Buffer.from(`\ufeff${text}`),
  'Latin-1': (text) => Buffer.from(text, 'latin1'),
  'UTF-16LE with a mark': (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  'UTF-16BE with a mark': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
};

/** Feeds a child the same chunk until it leaves. */
export function feedForever(child, chunk, first = '') {
  child.stdin.on('error', () => {});
  child.stdin.write(first);
  new Readable({
    read() {
      this.push(chunk);
    },
  }).pipe(child.stdin);
}
