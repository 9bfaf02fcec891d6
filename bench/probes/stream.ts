// The peak memory of a process that streams decimal IDs to a consumer slower than the pool.
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createPool, hostLease } from 'flakepool';
import { Trail } from '../check.js';

const lineBytes = 20;
/** The consumer sleeps a millisecond after this many bytes, which holds it to half the ceiling or less. */
const bytesPerNap = 65_536 * lineBytes;

async function measure({ count, stallMs }: { count: number; stallMs: number }) {
  await using pool = await createPool({ workerIds: hostLease({ count: 32 }) });
  const trail = new Trail();
  // Sampled, because on Linux the kernel's own peak starts at that of the parent process.
  let peakBytes = 0;
  let bytes = 0;
  let napAtBytes = 0;
  const consumer = new Writable({
    write(chunk: Buffer, _encoding, done) {
      const napMs = bytes === 0 ? stallMs : 1;
      bytes += chunk.length;
      if (bytes < napAtBytes) return done();
      napAtBytes += bytesPerNap;
      trail.note(BigInt(chunk.toString('latin1', 0, chunk.indexOf('\n'))));
      setTimeout(() => {
        peakBytes = Math.max(peakBytes, process.memoryUsage.rss());
        done();
      }, napMs);
    },
  });
  await pipeline(pool.stream({ count }), consumer);
  if (bytes !== count * lineBytes) throw new Error(`A stream of ${count} IDs had ${bytes / lineBytes} lines' bytes.`);
  return { peakBytes, check: trail.check() };
}

export default { url: import.meta.url, measure };
