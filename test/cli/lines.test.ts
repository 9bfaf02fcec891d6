import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { readLines } from '../../dist/cli/io/lines.js';

const text = '\ufeffné\r\n\r\n1\r2\n\n3';

test.each([
  ['UTF-8', Buffer.from(text)],
  ['UTF-16LE', Buffer.from(text, 'utf16le')],
  ['UTF-16BE', Buffer.from(text, 'utf16le').swap16()],
])('%s gives the same lines wherever its chunks end', async (_, bytes) => {
  for (let size = 1; size <= bytes.length; size++) {
    const chunks = [];
    for (let at = 0; at < bytes.length; at += size) chunks.push(bytes.subarray(at, at + size));
    const batches = await Readable.from(readLines(Readable.from(chunks))).toArray();
    expect(batches.flat()).toEqual(['né', '', '1', '2', '', '3']);
  }
});
