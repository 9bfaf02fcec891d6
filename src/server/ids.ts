// Answers with IDs. A long answer is minted a piece at a time, as its client reads: one that is never read holds a
// single piece, and the IDs of one that is read slowly are fresh.
import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { answer, headersFor, jsonType } from './answer.js';
import type { Supply } from './supply.js';

const idsPerPiece = 2048;
const mostWithoutQueueing = 64;

let lastTurn = Promise.resolve();

/** Gives each caller its own turn of the event loop, in order, so that short requests get in between any two. */
function ownTurn(): Promise<void> {
  lastTurn = lastTurn.then(() => setImmediate());
  return lastTurn;
}

export async function answerWithIds(response: ServerResponse, supply: Supply, count: number): Promise<void> {
  for (let done = 0; ; ) {
    if (count > mostWithoutQueueing) await ownTurn();
    if (response.destroyed) return;
    const ids = await supply.take(Math.min(count - done, idsPerPiece));
    const piece = `${done === 0 ? '{"ids":["' : '","'}${ids.join('","')}`;
    if (ids.length === count) return answer(response, 200, `${piece}"]}`);
    if (done === 0) response.writeHead(200, headersFor(jsonType));
    done += ids.length;
    if (done === count) return void response.end(`${piece}"]}`, 'latin1');
    await new Promise((resolve) => response.write(piece, 'latin1', resolve));
  }
}
