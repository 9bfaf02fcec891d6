// The forms in which an answer holds IDs: JSON, or one of the six that `generate` writes.
import { encodeIncreasingIds, encodingRoom, type StreamFormat } from '../layout/bytes.js';
import { littleEndian } from '../layout/words.js';
import { jsonType } from './answer.js';

export interface IdBody {
  readonly type: string;
  /** Where every ID takes the same room. */
  readonly bytesPerId?: number;
  /** The most IDs to encode in one turn of the event loop. */
  readonly largestPiece: number;
  pieceOf(ids: BigUint64Array, isFirst: boolean, isLast: boolean): Uint8Array;
}

const idsPerJsonPiece = 2048;
const opening = '{"ids":["';
const [newline, quote, comma] = Buffer.from('\n",');
const scratch = new Uint8Array(encodingRoom(idsPerJsonPiece, 'decimal'));

export const jsonBody: IdBody = { type: jsonType, largestPiece: idsPerJsonPiece, pieceOf: jsonPieceOf };

/** A whole answer, the quickest way for a few IDs. */
export const jsonOf = (ids: BigUint64Array) => `${opening}${ids.join('","')}"]}`;

export function bodyIn(format: StreamFormat): IdBody {
  const isAsInMemory = format === (littleEndian ? 'uint64le' : 'uint64be');
  return {
    type: format.startsWith('uint64') ? 'application/octet-stream' : 'text/plain; charset=utf-8',
    bytesPerId: format === 'decimal' ? undefined : encodingRoom(1, format),
    largestPiece: 32_768,
    pieceOf: (ids) =>
      isAsInMemory
        ? new Uint8Array(ids.buffer, ids.byteOffset, ids.byteLength)
        : encodeIncreasingIds(ids, format, Buffer.allocUnsafe(encodingRoom(ids.length, format))),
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
