// What flakepool is held against besides its peers: the bare operations, and the algorithm with nothing around it.
import { epoch } from '../check.js';
import { batches, defaultBatchSize, type Source, singles, singlesPerBatch } from './source.js';

/** Of the size of real IDs, since a bigint's cost depends on it. */
function plausibleIds(buffer: ArrayBufferLike): BigUint64Array {
  const ids = new BigUint64Array(buffer);
  const first = BigInt(Date.now() - epoch) << 22n;
  for (let index = 0; index < ids.length; index++) ids[index] = first + BigInt(index);
  return ids;
}

/** The same block each time, so it stays in the processor's cache: the fastest that a copy can be. */
export function bareCopy(): Source {
  const shared = plausibleIds(new SharedArrayBuffer(8 * defaultBatchSize));
  return batches((ids) => ids.set(shared));
}

export function bareRead(): Source {
  const ids = plausibleIds(new ArrayBuffer(8 * singlesPerBatch));
  let position = 0;
  return singles(() => {
    position = (position + 1) & (singlesPerBatch - 1);
    return ids[position];
  });
}

/** Many worker IDs on the caller's thread, with no lease and no care for a clock that steps. It spins to wait. */
export function inlineLoop(workerIds: number, call: 'next' | 'fill'): Source {
  const perTick = workerIds * 4096;
  let tick = 0;
  let tickBits = 0n;
  let used = 0;

  function readClock(): void {
    let nowTick = Date.now() - epoch;
    while (nowTick <= tick && used === perTick) nowTick = Date.now() - epoch;
    if (nowTick > tick) [tick, tickBits, used] = [nowTick, BigInt(nowTick) << 22n, 0];
  }

  function next(): bigint {
    readClock();
    return tickBits + BigInt(used++);
  }

  function fill(ids: BigUint64Array): void {
    const halves = new Int32Array(ids.buffer, ids.byteOffset, 2 * ids.length);
    for (let index = 0; index < halves.length; ) {
      readClock();
      const count = Math.min(perTick - used, (halves.length - index) / 2);
      const high = Math.floor(tick / 1024);
      for (let low = (tick << 22) | used, end = index + 2 * count; index < end; index += 2) {
        halves[index] = low++;
        halves[index + 1] = high;
      }
      used += count;
    }
  }

  return call === 'next' ? singles(next) : batches(fill);
}
