// What every store that is built on the adapter must show of lost writes.
import { expect } from 'vitest';
import { eventually, underLoad } from '../support/load.js';

/** `wipe` deletes the entries under a pool that is minting. The pool must warn of it, and go on. */
export async function expectWarningOfLoss(makeLease, wipe) {
  const load = underLoad({ workerIds: makeLease({ among: '5', ttlMs: 900 }) });
  const losses = () => load.warnings.filter(({ code }) => code === 'ERR_WRITES_LOST');
  try {
    await load.mintsAfter(Date.now() + 400);
    expect(losses()).toEqual([]);
    await wipe();
    await eventually(() => losses().length > 0);
    expect(losses()[0].message).toMatch(/worker IDs? 5\b/);
    await load.mintsAfter(Date.now() + 900);
  } finally {
    await load.close();
  }
}
