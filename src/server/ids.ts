// Answers with IDs. A long answer is minted a piece at a time, as its client reads: one that is never read holds a
// single piece, and the IDs of one that is read slowly are fresh.
import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { encodeIds, encodingRoom } from '../layout/bytes.js';
import { answer, headersFor, jsonType } from './answer.js';
import type { Supply } from './supply.js';

const idsPerPiece = 2048;
const mostInShortAnswer = 64;
const opening = '{"ids":["';
const [newline, quote, comma] = Buffer.from('\n",');
const scratch = new Uint8Array(encodingRoom(idsPerPiece, 'decimal'));

let lastTurn = Promise.resolve();

/** Gives each caller its own turn of the event loop, in order, so that short requests get in between any two. */
function ownTurn(): Promise<void> {
  lastTurn = lastTurn.then(() => setImmediate());
  return lastTurn;
}

export async function answerWithIds(response: ServerResponse, supply: Supply, count: number): Promise<void> {
  if (count <= mostInShortAnswer)
    return answer(response, 200, `${opening}${(await supply.take(count)).join('","')}"]}`);
  for (let done = 0; ; ) {
    await ownTurn();
    if (response.destroyed) return;
    const ids = await supply.take(Math.min(count - done, idsPerPiece));
    const piece = pieceOf(ids, done === 0, done + ids.length === count);
    if (ids.length === count) return answer(response, 200, piece);
    if (done === 0) response.writeHead(200, headersFor(jsonType));
    done += ids.length;
    if (done === count) return void response.end(piece);
    await new Promise((resolve) => response.write(piece, resolve));
  }
}

/** Turns lines into JSON, which takes half the time of making a string of each ID. */
function pieceOf(ids: BigUint64Array, isFirst: boolean, isLast: boolean): Buffer {
  const lines = encodeIds(ids, 'decimal', scratch);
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
