// What one worker ID does under one load and one policy.
import { createPool, type ExhaustionPolicy, hostLease } from 'flakepool';
import { type Check, ceilingOf, checkIds, leadOf, timestampOf } from '../check.js';
import { meterCpu, meterLoopDelay } from '../meters.js';
import { idsPerRequest, isRefusal, type Outcome, prepareOffer, type Serve } from '../open-loop.js';
import { percentile } from '../statistics.js';

interface Trial {
  threads: number;
  policy: ExhaustionPolicy;
  maxBorrowMs: number;
  /** As a multiple of the ceiling. */
  load: number;
  durationMs: number;
  warmUpMs: number;
}

const ceiling = ceilingOf(1);
const longestLeadInMs = 200;

async function measure({ threads, policy, maxBorrowMs, load, durationMs, warmUpMs }: Trial) {
  await using pool = await createPool({
    workerIds: hostLease({ count: 1 }),
    threads,
    onExhausted: policy,
    maxBorrowMs,
  });
  const serve = () => pool.take(idsPerRequest);
  const offer = prepareOffer(serve, load * ceiling, durationMs);
  await prepareOffer(serve, ceiling / 2, warmUpMs)();
  await spendCredit(serve);
  const [readCpu, readLoopDelay] = [meterCpu(), meterLoopDelay()];
  const outcome = await offer();
  const { answers, ids, requests, elapsedMs } = outcome;
  const latenciesMs = answers.map(({ latencyMs }) => latencyMs);
  return {
    cpu: readCpu(),
    loopDelayMs: readLoopDelay(),
    // Borrowed ticks are the point of borrowing. Under the other policies every tick used is paid for.
    delivered: (1000 * ids.length) / (policy === 'borrow' ? elapsedMs : Math.max(elapsedMs, spanMsOf(ids))),
    latencyMs: percentile(latenciesMs, 0.99) ?? 0,
    refused: 1 - answers.length / requests,
    check: checkOf(outcome),
  };
}

/** Draws up to the present tick, so that the trial starts with nothing in stock. */
async function spendCredit(serve: Serve): Promise<void> {
  try {
    for (const endMs = performance.now() + longestLeadInMs; performance.now() < endMs; ) {
      if (timestampOf((await serve())[idsPerRequest - 1]) >= Date.now()) return;
    }
  } catch (error) {
    if (!isRefusal(error)) throw error;
  }
}

function spanMsOf(ids: BigUint64Array): number {
  return ids.length === 0 ? 0 : timestampOf(ids[ids.length - 1]) - timestampOf(ids[0]) + 1;
}

/** Calls that overlap may interleave. Each must rise, and start above every call that ended before it began. */
function checkOf({ answers, ids }: Outcome): Check {
  const calls = answers.map((_, index) => ids.subarray(index * idsPerRequest, (index + 1) * idsPerRequest));
  const lastIds = calls.map((call) => call[idsPerRequest - 1]);
  const highestAfter = [-1n];
  for (const [index, id] of lastIds.entries()) highestAfter.push(id > highestAfter[index] ? id : highestAfter[index]);
  const startedLow = answers.filter(({ madeAfter }, index) => calls[index][0] < highestAfter[madeAfter]).length;
  const found = checkIds(calls);
  const clocksMs = answers.map(({ clockMs }) => clockMs);
  return { ...found, outOfOrder: found.outOfOrder + startedLow, leadMs: leadOf(lastIds, clocksMs) };
}

export default { url: import.meta.url, measure };
