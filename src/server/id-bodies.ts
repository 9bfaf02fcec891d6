// The forms in which an answer holds IDs: JSON, runs, or one of the six that `generate` writes.
import { encodeIncreasingIds, encodingRoom, streamFormats } from '../layout/bytes.js';
import { littleEndian } from '../layout/words.js';
import type { ServedPool } from './served-pool.js';

export const jsonType = 'application/json; charset=utf-8';
export const bodyFormats = [...streamFormats, 'runs'] as const;

export interface IdBody {
  readonly type: string;
  /** Where every ID takes the same room. */
  readonly bytesPerId?: number;
  /** The most IDs to mint and encode in one turn of the event loop. */
  readonly largestPiece: number;
  mintPiece(served: ServedPool, count: number, isFirst: boolean, isLast: boolean): Promise<string | Uint8Array>;
}

export const jsonBody: IdBody = {
  type: jsonType,
  largestPiece: 2048,
  async mintPiece(served, count, isFirst, isLast) {
    const ids = await served.use((pool, options) => pool.takeStrings(count, options));
    const piece = `${isFirst ? '{"ids":[' : ','}"${ids.join('","')}"${isLast ? ']}' : ''}`;
    // A piece that waits for a slow client should not do so on the heap.
    return isFirst && isLast ? piece : Buffer.from(piece, 'latin1');
  },
};

const runsBody: IdBody = {
  type: jsonType,
  largestPiece: 131_072,
  async mintPiece(served, count, isFirst, isLast) {
    const taken = await served.use((pool, options) => pool.takeRuns(count, options));
    const runs = taken.map((run) => `{"first":"${run.first}","count":${run.count}}`);
    return `${isFirst ? '{"runs":[' : ','}${runs.join(',')}${isLast ? ']}' : ''}`;
  },
};

export function bodyIn(format: (typeof bodyFormats)[number]): IdBody {
  if (format === 'runs') return runsBody;
  const isAsInMemory = format === (littleEndian ? 'uint64le' : 'uint64be');
  return {
    type: format.startsWith('uint64') ? 'application/octet-stream' : 'text/plain; charset=utf-8',
    bytesPerId: format === 'decimal' ? undefined : encodingRoom(1, format),
    largestPiece: 32_768,
    async mintPiece(served, count) {
      const ids = await served.use((pool, options) => pool.take(count, options));
      return isAsInMemory
        ? new Uint8Array(ids.buffer, ids.byteOffset, ids.byteLength)
        : encodeIncreasingIds(ids, format, Buffer.allocUnsafe(encodingRoom(count, format)));
    },
  };
}
