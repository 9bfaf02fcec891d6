import { setImmediate } from 'node:timers/promises';
import { checkChoice, invalidOption } from '../../checks.js';
import type { Output } from '../../files/io/output.js';
import { withOutput } from '../../files/io/output-file.js';
import { FlakepoolError, type IdPool } from '../../index.js';
import { encodeIncreasingIds, encodingRoom, streamFormats } from '../../layout/bytes.js';
import { integerFlag, parseFlags } from '../flags.js';
import { interruptible } from '../interrupt.js';
import { poolFromFlags, poolHelp } from '../pool-flags.js';
import { withProgress } from '../progress.js';

export const help = `Usage: flakepool generate -n COUNT [options]

Mints unique IDs, in increasing order.

Options:
  -n, --count COUNT    how many: 1000000, 1_000_000 or 1e6
  --format FORMAT      lines of decimal (default), hex, base32 or base62,
                       or 8 bytes each: uint64le or uint64be
  -o, --output FILE    write to FILE, which appears only once it is whole;
                       a name in .gz is compressed

${poolHelp}

Examples:
  flakepool generate -n 5
  flakepool generate -n 1e9 --lease-count 64 --format uint64le -o ids.bin
` as const;

const batchSize = 32_768;

export async function run(args: string[]): Promise<void> {
  const { values } = parseFlags('generate', args, help);
  if (values.count === undefined)
    throw invalidOption('generate needs -n, the number of IDs: flakepool generate -n 10.');
  const count = integerFlag('-n', values.count, 0, Number.MAX_SAFE_INTEGER);
  const format = checkChoice('--format', values.format ?? 'decimal', streamFormats);

  async function generate(output: Output, signal: AbortSignal): Promise<void> {
    if (output.isTerminal && format.startsWith('uint64')) {
      throw invalidOption(`--format ${format} is binary, and would garble the terminal. Add -o FILE, or a pipe.`);
    }
    const pool = await poolFromFlags(values, signal);
    const batch = new BigUint64Array(Math.min(count, batchSize));
    const bytes = Buffer.alloc(encodingRoom(batch.length, format));
    await withProgress(output, async (report) => {
      for (let done = 0; done < count; report(done, done / count)) {
        const ids = await draw(pool, batch.subarray(0, Math.min(count - done, batch.length)), signal);
        await output.write(encodeIncreasingIds(ids, format, bytes));
        done += ids.length;
      }
      await output.finish();
    }).finally(pool.close);
  }

  await interruptible((signal) => withOutput(values.output, signal, (output) => generate(output, signal)));
}

/** `fill` is twice as fast as `take`, which allocates, but only `take` can wait for a lost lease or a new thread. */
async function draw(pool: IdPool, batch: BigUint64Array, signal: AbortSignal): Promise<BigUint64Array> {
  // Signals, progress and network leases need the event loop, and a write may give it no turn.
  await setImmediate();
  signal.throwIfAborted();
  try {
    return pool.fill(batch);
  } catch (error) {
    if (error instanceof FlakepoolError && error.code === 'ERR_SEQUENCE_EXHAUSTED') throw error;
    return pool.take(batch.length, { signal });
  }
}
