// Shares a thread between flakepool's async calls and everything else.
//
// A call that is served from memory resolves in a microtask, so `for (;;) await pool.take(n)` would never let a
// timer run. Yielding on every call would cost more than the call. So calls work freely for half a millisecond of
// each turn of the event loop, and then wait for the next.
import { monotonicMs } from '../../time.js';
import { nextTurn } from '../../waiting.js';

const shareMs = 0.5;

let turn: { readonly shareEndsMs: number; readonly ended: Promise<void> } | undefined;

/** A promise to await before working on, or `undefined` while this turn's share lasts. */
export function turnOver(): Promise<void> | undefined {
  const nowMs = monotonicMs();
  turn ??= { shareEndsMs: nowMs + shareMs, ended: nextTurn().then(endTurn) };
  return nowMs > turn.shareEndsMs ? turn.ended : undefined;
}

function endTurn(): void {
  turn = undefined;
}
