// The calls that wait by blocking their thread.
import { DecimalWriter } from '../../layout/decimal-strings.js';
import { wordViewOf } from '../../layout/words.js';
import type { Need } from './need.js';
import type { Supply } from './supply.js';

const one: Need = { blocking: true, backlog: 1 };

/** These are closures so that V8 can take the arrays and objects on the hot path for constants. */
export function blockingCalls(supply: Supply) {
  const { cache, freshness, control, waits } = supply;
  const { ids } = cache;
  const { beatWord } = freshness;
  const words = wordViewOf(ids);
  const decimals = new DecimalWriter();

  function next(): bigint {
    let { position } = cache;
    if (position >= cache.singlesEnd || beatWord[0] !== freshness.trustedBeat) {
      if (!supply.hasSingle()) stockSingle();
      position = cache.position;
    }
    cache.position = position + 1;
    return ids[position];
  }

  function nextString(): string {
    if (!supply.hasSingle()) stockSingle();
    return decimals.textAt(ids, words, cache.position++, cache.end);
  }

  function fill(target: BigUint64Array): void {
    if (supply.hasBatch(target.length)) cache.copyBatch(target, 0, target.length);
    else drawAll(target);
  }

  function stockSingle(): void {
    if (supply.stockSingle(one)) return;
    const need = { ...one, waitingSinceMs: control.nowMs() };
    for (let waitedMs = wait(0); !supply.stockSingle(need); ) waitedMs = wait(waitedMs);
  }

  function drawAll(target: BigUint64Array): void {
    supply.checkOpen();
    let waitingSinceMs: number | undefined;
    for (let filled = 0, waitedMs = 0; filled < target.length; ) {
      const backlog = target.length - filled;
      const count = supply.draw(target, filled, backlog, { blocking: true, backlog, waitingSinceMs });
      filled += count;
      if (count === 0) waitingSinceMs ??= control.nowMs();
      waitedMs = count === 0 ? wait(waitedMs) : 0;
    }
  }

  /** Gives the time waited in all. */
  function wait(waitedMs: number): number {
    const leftMs = control.settings.timeoutMs - waitedMs;
    if (leftMs <= 0) throw waits.timeout();
    return waitedMs + waits.block(leftMs);
  }

  return { next, nextString, fill };
}
