// Times one source, a turn at a time.
//
// A pool that nobody reads fills its rings, and may later mint the ticks that it missed. So after any pause it can beat
// its ceiling for a while. A turn therefore has no pause in it, and starts with a lead-in that spends that credit.
import { Bench } from 'tinybench';
import { type Check, timestampOf } from '../check.js';
import { meterCpu } from '../meters.js';
import { Log } from './log.js';
import type { Opened } from './source.js';

export interface Plan {
  /** Long enough for a pool's threads to start. What has none needs half, for the compiler. */
  warmUpMs: number;
  longestWakingMs: number;
  leadInMs: number;
  turnMs: number;
  turns: number;
}

export interface Turn {
  /** IDs a second. */
  rate: number;
  /** In cores, over all threads. */
  cpu: number;
  /** The share of a pool's IDs that came through its rings. */
  viaRings: number | null;
}

/**
 * The time that passed, or the span of the IDs' timestamps if that is longer: ticks from before the start are paid
 * for, so unique IDs cannot beat the ceiling. A reader that stays behind the clock and under the ceiling is not
 * charged that way. It leaves ticks unused, so credit is worth nothing to it, and its span has gaps.
 */
export function rateOf(turn: { drawn: number; elapsedMs: number; spanMs: number; caughtUp: boolean; ceiling: number }) {
  const { drawn, elapsedMs, spanMs, caughtUp, ceiling } = turn;
  const paysForSpan = caughtUp || (1000 * drawn) / elapsedMs > ceiling;
  return (1000 * drawn) / Math.max(elapsedMs, paysForSpan ? spanMs : 0);
}

export async function startRunner(source: Opened, { warmUpMs, longestWakingMs, leadInMs, turnMs, turns }: Plan) {
  const { batch, ceiling, stats } = source;
  const stampAt = (index: number) => (ceiling ? timestampOf(BigInt(batch.at(index) ?? 0)) : 0);

  /** Gives the rate in IDs a millisecond. */
  async function drawFor(durationMs: number, isDone = () => false): Promise<number> {
    const startedMs = performance.now();
    for (let drawn = batch.length; ; drawn += batch.length) {
      await source.draw();
      const elapsedMs = performance.now() - startedMs;
      if (elapsedMs >= durationMs || isDone()) return drawn / elapsedMs;
    }
  }

  await drawFor((stats ? 0.8 : 0.3) * warmUpMs);
  // A baseline has a log too, so that it pays the same.
  const log = new Log(batch, (await drawFor(0.2 * warmUpMs)) * turnMs * turns);

  async function takeTurn(): Promise<Turn> {
    const turn = { drawn: 0, elapsedMs: 0, spanMs: 0, caughtUp: false, ceiling: ceiling ?? Number.POSITIVE_INFINITY };
    let [startedMs, firstStamp, cpu, readCpu] = [0, 0, 0, meterCpu()];
    let before = stats?.();

    function hasCaughtUp(): boolean {
      turn.caughtUp = stampAt(-1) >= Date.now();
      return turn.caughtUp;
    }

    async function beforeAll(): Promise<void> {
      // A pool's threads rest between its turns.
      if (stats) await drawFor(longestWakingMs, () => stats().threads.every(({ running }) => running));
      await drawFor(leadInMs);
      // A reader that is slower than the ceiling may never catch up, hence the limit.
      if (ceiling) await drawFor(leadInMs, hasCaughtUp);
      [before, readCpu, startedMs] = [stats?.(), meterCpu(), performance.now()];
    }

    async function draw(): Promise<void> {
      await source.draw();
      log.note();
      if (turn.drawn === 0) firstStamp = stampAt(0);
      turn.drawn += batch.length;
    }

    function afterAll(): void {
      [turn.elapsedMs, turn.spanMs, cpu] = [performance.now() - startedMs, stampAt(-1) - firstStamp + 1, readCpu()];
    }

    // tinybench's own warm-up would end in a pause.
    const bench = new Bench({ throws: true, warmup: false, time: turnMs, iterations: 1 });
    await bench.add('draw', draw, { beforeAll, afterAll, async: true }).run();
    const after = stats?.();
    const viaRings = before && after && (after.prefetched - before.prefetched) / (after.issued - before.issued);
    return { rate: rateOf(turn), cpu, viaRings: viaRings ?? null };
  }

  return { takeTurn, check: (): Check | null => (ceiling ? log.check() : null) };
}
