import { finished, pipeline } from 'node:stream/promises';
import { constants, createGunzip, createGzip, gunzipSync } from 'node:zlib';
import { messageOf } from '../../errors.js';
import { InputError } from '../messages.js';
import type { Output } from './output.js';

// Each chunk is a trip to another thread, so the default of 16 KiB spends more time on the way than there.
const chunkSize = 112 * 1024;

/** Whether the first bytes of a file are the start of sound gzip. */
export function inflates(firstBytes: Buffer): boolean {
  try {
    return gunzipSync(firstBytes.subarray(0, 1024), { finishFlush: constants.Z_SYNC_FLUSH }).length > 0;
  } catch {
    return false;
  }
}

export async function* gunzipped(chunks: AsyncIterator<Buffer>): AsyncGenerator<Buffer> {
  const gunzip = createGunzip({ chunkSize });
  let length = 0;
  let unpaddedLength = 0;
  async function next(): Promise<IteratorResult<Buffer>> {
    const result = await chunks.next();
    if (result.done) return result;
    const last = result.value.findLastIndex(Boolean);
    if (last >= 0) unpaddedLength = length + last + 1;
    length += result.value.length;
    // zlib keeps a chunk while the next is read.
    return { value: Buffer.from(result.value) };
  }
  // A failure also ends the reading below. With no `return`, the chunks stay open after the end of the data.
  pipeline({ [Symbol.asyncIterator]: () => ({ next }) }, gunzip).catch(() => {});
  try {
    yield* gunzip;
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (code === 'Z_BUF_ERROR') throw badGzip('cut off before its end');
    throw code.startsWith('Z_') ? badGzip(`damaged, or followed by other bytes: ${messageOf(error)}`) : error;
  }
  // zlib takes a zero after a member for padding, and drops any members beyond it.
  while (!(await next()).done);
  if (unpaddedLength > gunzip.bytesWritten) throw badGzip('followed by zeros, and then by other bytes');
}

const badGzip = (problem: string) => new InputError(`The gzip data is ${problem}. Copy or export the file again.`);

/** Compresses on another thread, while the caller prepares its next write. */
export function gzipping(output: Output): Output {
  const gzip = createGzip({ chunkSize });
  const compressed: Buffer[] = [];
  gzip.on('data', (chunk) => compressed.push(chunk));
  let compressing = Promise.resolve();
  const flush = () => compressing.then(() => output.write(Buffer.concat(compressed.splice(0))));
  return {
    ...output,
    async write(bytes) {
      await flush();
      compressing = new Promise((resolve) => gzip.write(Buffer.from(bytes), () => resolve()));
    },
    async finish() {
      await finished(gzip.end());
      await flush();
      await output.finish();
    },
  };
}
