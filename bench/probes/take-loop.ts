// How long timers wait during `for (;;) await pool.take(size)`.
import { createPool, hostLease } from 'flakepool';
import { Trail } from '../check.js';
import { meterLoopDelay } from '../meters.js';

async function measure(spec: { workerIds: number; size: number; timedMs: number }) {
  const { workerIds, size, timedMs } = spec;
  await using pool = await createPool({ workerIds: hostLease({ count: workerIds }) });
  // The threads start meanwhile, which happens once.
  for (const endMs = performance.now() + timedMs; performance.now() < endMs; ) await pool.take(size);
  const trail = new Trail();
  const readLoopDelay = meterLoopDelay();
  // One ID a millisecond is noted: keeping more would add pauses of the garbage collector's to the figure.
  for (let nowMs = performance.now(), endMs = nowMs + timedMs, noteMs = 0; nowMs < endMs; nowMs = performance.now()) {
    const ids = await pool.take(size);
    if (nowMs < noteMs) continue;
    trail.note(ids[size - 1]);
    noteMs = nowMs + 1;
  }
  return { loopDelayMs: readLoopDelay(), check: trail.check() };
}

export default { url: import.meta.url, measure };
