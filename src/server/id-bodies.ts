// The forms in which an answer holds IDs: JSON, runs, or one of the six that `generate` writes.
import { encodeIncreasingIds, encodingRoom, streamFormats } from '../layout/bytes.js';
import { littleEndian } from '../layout/words.js';
import { jsonType } from './answer.js';
import type { ServedPool } from './served-pool.js';

export const bodyFormats = [...streamFormats, 'runs'] as const;

export interface IdBody {
  readonly type: string;
  /** Where every ID takes the same room. */
  readonly bytesPerId?: number;
  /** The most IDs to mint and encode in one turn of the event loop. */
  readonly largestPiece: number;
  mintPiece(served: ServedPool, count: number, isFirst: boolean, isLast: boolean): Promise<string | Uint8Array>;
}

/** Up to this many IDs make a short answer, which does not wait for a turn. */
export const mostInShortAnswer = 64;

const idsPerJsonPiece = 2048;
const opening = '{"ids":["';
const [newline, quote, comma] = Buffer.from('\n",');
const scratch = new Uint8Array(encodingRoom(idsPerJsonPiece, 'decimal'));

export const jsonBody: IdBody = {
  type: jsonType,
  largestPiece: idsPerJsonPiece,
  async mintPiece(served, count, isFirst, isLast) {
    const ids = await served.take(count);
    const isShortAnswer = isFirst && isLast && count <= mostInShortAnswer;
    return isShortAnswer ? `${opening}${ids.join('","')}"]}` : jsonPieceOf(ids, isFirst, isLast);
  },
};

const runsBody: IdBody = {
  type: jsonType,
  largestPiece: 131_072,
  async mintPiece(served, count, isFirst, isLast) {
    const runs = (await served.takeRuns(count)).map((run) => `{"first":"${run.first}","count":${run.count}}`);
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
      const ids = await served.take(count);
      return isAsInMemory
        ? new Uint8Array(ids.buffer, ids.byteOffset, ids.byteLength)
        : encodeIncreasingIds(ids, format, Buffer.allocUnsafe(encodingRoom(count, format)));
    },
  };
}

/** Turns lines into JSON, which takes half the time of making a string of each ID. */
function jsonPieceOf(ids: BigUint64Array, isFirst: boolean, isLast: boolean): Buffer {
  const lines = encodeIncreasingIds(ids, 'decimal', scratch);
  const piece = Buffer.allocUnsafe((isFirst ? opening.length : 0) + lines.length + 2 * ids.length);
  let at = isFirst ? piece.write(opening) : 0;
  for (let from = 0; from < lines.length; from++) {
    const byte = lines[from];
    if (byte !== newline) {
      piece[at++] = byte;
    } else {
      piece[at++] = quote;
      piece[at++] = comma;
      piece[at++] = quote;
    }
  }
  if (isLast) piece.write(']}', at - 2);
  return piece;
}
