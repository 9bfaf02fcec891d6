// The calls that wait by blocking their thread.
import { DecimalWriter } from '../../layout/decimal-strings.js';
import { wordViewOf } from '../../layout/words.js';
import { type IdArray, unsignedView } from '../../sequence/options.js';
import { TimeLimit } from '../../waiting.js';
import { gaveUp } from '../errors.js';
import type { Need, Wait } from './merger.js';
import type { Supply } from './supply.js';

const one: Need = { blocking: true, backlog: 1 };

/** These are closures so that V8 can take the arrays and objects on the hot path for constants. */
export function blockingCalls(supply: Supply) {
  const { cache, lookout, control } = supply;
  const { timeoutMs } = control.settings;
  const { ids } = cache;
  const { beatWord } = lookout;
  const words = wordViewOf(ids);
  const decimals = new DecimalWriter();

  function next(): bigint {
    let { position } = cache;
    if (position >= cache.singlesEnd || beatWord[0] !== lookout.trustedBeat) {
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

  function fill<Ids extends IdArray>(array: Ids): Ids {
    const target = unsignedView(array);
    if (supply.hasBatch(target.length)) cache.copyBatch(target, 0, target.length);
    else drawAll(target);
    return array;
  }

  function stockSingle(): void {
    let limit: TimeLimit | undefined;
    for (let wait = supply.stockSingle(one); wait; wait = supply.stockSingle(one)) limit = sleep(wait, limit);
  }

  function drawAll(target: BigUint64Array): void {
    control.checkOpen();
    let limit: TimeLimit | undefined;
    for (let filled = 0; filled < target.length; ) {
      const backlog = target.length - filled;
      const drawn = supply.draw(target, filled, backlog, { blocking: true, backlog });
      if (typeof drawn === 'number') filled += drawn;
      limit = typeof drawn === 'number' ? undefined : sleep(drawn, limit);
    }
  }

  /** Gives the limit, which starts with the first sleep. */
  function sleep(wait: Wait, limit = new TimeLimit(timeoutMs)): TimeLimit {
    const leftMs = limit.leftMs();
    if (leftMs <= 0) throw gaveUp(control, wait.tick, timeoutMs);
    control.waits.add(1);
    control.news.sleepSync(wait.news, Math.min(wait.ms, leftMs));
    return limit;
  }

  return { next, nextString, fill };
}
