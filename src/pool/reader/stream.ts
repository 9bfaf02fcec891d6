// A reader's IDs as a stream of bytes.
import type { Readable } from 'node:stream';
import { onAbort } from '../../abort.js';
import { encodeIncreasingIds, type StreamFormat } from '../../layout/bytes.js';
import type { CallQueue } from './call-queue.js';

const idsPerChunk = 4096;

export function openStream(queue: CallQueue, count: number, format: StreamFormat, signal?: AbortSignal): Readable {
  const scratch = new BigUint64Array(Math.min(count, idsPerChunk));
  const destroyed = new AbortController();
  let left = count;
  // Not imported, so that a program that never streams does not load it.
  const readable = new (process.getBuiltinModule('node:stream').Readable)({
    async read() {
      if (left === 0) return void this.push(null);
      const ids = scratch.subarray(0, Math.min(left, scratch.length));
      left -= ids.length;
      try {
        await queue.fill(ids, ids.length, destroyed.signal);
        this.push(encodeIncreasingIds(ids, format));
      } catch (error) {
        this.destroy(error as Error);
      }
    },
    destroy(error, done) {
      destroyed.abort();
      done(error);
    },
  });
  // Readable's own `signal` option would wrap every reason in an AbortError.
  const stopListening = onAbort(signal, () => readable.destroy(signal?.reason || abortedWith(signal?.reason)));
  return readable.once('close', stopListening);
}

/** To a stream, `null`, `0` and the like mean that there was no error. */
function abortedWith(cause: unknown): Error {
  return Object.assign(new Error('The stream was aborted.', { cause }), { name: 'AbortError', code: 'ABORT_ERR' });
}
