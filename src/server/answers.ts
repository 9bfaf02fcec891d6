// Writes answers. A long answer with IDs is minted a piece at a time, as its client reads: one that is never read holds
// a single piece, and the IDs of one that is read slowly are fresh.
import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { type IdBody, jsonType } from './id-bodies.js';
import type { ServedPool } from './served-pool.js';

/** Up to this many IDs make a short answer, which does not wait for a turn. */
const mostInShortAnswer = 64;
// Pieces shrink as answers multiply, so that thousands of clients that do not read cannot hold a large one each.
const idsInAllPieces = 2 ** 20;
const smallestPiece = 2048;
// Smaller buffers can be cut from memory that others use too.
const smallestFreedBytes = 128 * 1024;

let closedPort: MessagePort | undefined;
let longAnswers = 0;
let lastTurn = Promise.resolve();

// No answer may be cached: one that holds IDs would hand them out twice.
const headersFor = (type: string) => ({ 'Content-Type': type, 'Cache-Control': 'no-store' });

export function answer(response: ServerResponse, status: number, body: string | Uint8Array, type = jsonType): void {
  response.writeHead(status, { ...headersFor(type), 'Content-Length': Buffer.byteLength(body) }).end(body);
}

export function refuse(response: ServerResponse, status: number, code: string, message: string): void {
  answer(response, status, JSON.stringify({ code, message }));
}

/** Gives each caller its own turn of the event loop, in order, so that short requests get in between any two. */
function ownTurn(): Promise<void> {
  lastTurn = lastTurn.then(() => setImmediate());
  return lastTurn;
}

export async function answerWithIds(
  response: ServerResponse,
  served: ServedPool,
  count: number,
  body: IdBody,
): Promise<void> {
  if (count <= mostInShortAnswer)
    return answer(response, 200, await body.mintPiece(served, count, true, true), body.type);
  longAnswers++;
  try {
    await sendPieces(response, served, count, body);
  } finally {
    longAnswers--;
  }
}

async function sendPieces(response: ServerResponse, served: ServedPool, count: number, body: IdBody): Promise<void> {
  for (let done = 0; ; ) {
    await ownTurn();
    if (response.destroyed) return;
    const share = Math.max(Math.floor(idsInAllPieces / longAnswers), smallestPiece);
    const size = Math.min(count - done, body.largestPiece, share);
    const piece = await body.mintPiece(served, size, done === 0, done + size === count);
    if (size === count) return answer(response, 200, piece, body.type);
    if (done === 0) writeHeadOf(response, count, body);
    done += size;
    if (done === count) return void response.end(piece);
    const failure = await new Promise((resolve) => response.write(piece, resolve));
    if (!failure && typeof piece !== 'string' && piece.length >= smallestFreedBytes) free(piece);
  }
}

/** Memory that is transferred through a closed port is freed at once. Collecting it would cost as much as sending it. */
function free({ buffer }: Uint8Array): void {
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  closedPort.postMessage(undefined, [buffer as ArrayBuffer]);
}

export function writeHeadOf(response: ServerResponse, count: number, { type, bytesPerId }: IdBody): ServerResponse {
  return response.writeHead(200, { ...headersFor(type), ...(bytesPerId && { 'Content-Length': count * bytesPerId }) });
}
