// What one worker ID does under one load and one policy.
import { setTimeout as sleep } from 'node:timers/promises';
import { createGenerator, createPool, type ExhaustionPolicy, hostLease } from 'flakepool';
import { type Check, ceilingOf, checkIds, leadOf, timestampOf } from '../check.js';
import { type LoopDelay, meterCpu, meterLoopDelay } from '../meters.js';
import { idsPerRequest, isRefusal, type Outcome, prepareOffer, type Serve } from '../open-loop.js';
import { percentile } from '../statistics.js';

export interface Trial {
  /** `'nothing'` answers at once with zeros, to show what the harness itself adds. */
  minter: 'pool' | 'generator' | 'nothing';
  policy: ExhaustionPolicy;
  maxBorrowMs: number;
  /** As a multiple of the ceiling. */
  load: number;
  durationMs: number;
}

export interface Response {
  /** IDs a second. */
  delivered: number;
  /** Of the requests that were served; `null` if none was. */
  latencyMs: { p50: number; p99: number; max: number } | null;
  /** As a share of the requests. */
  refused: number;
  /** From the last answer until a new ID is no longer ahead of the clock. */
  recoveryMs: number;
  cpu: number;
  loopDelay: LoopDelay;
  check: Check | null;
}

const ceiling = ceilingOf(1);
const longestWarmUpMs = 60;
const longestLeadInMs = 200;

export default async function study({ minter, policy, maxBorrowMs, load, durationMs }: Trial): Promise<Response> {
  const options = { onExhausted: policy, maxBorrowMs };
  await using pool = minter === 'pool' ? await createPool({ workerIds: hostLease({ count: 1 }), ...options }) : null;
  const generator = minter === 'generator' ? createGenerator({ workerId: 0, ...options }) : null;
  const scratch = new BigUint64Array(idsPerRequest);
  const serve: Serve = pool ? () => pool.take(idsPerRequest) : () => generator?.fill(scratch) ?? scratch;
  const reader = pool ?? generator;

  const offer = prepareOffer(serve, load * ceiling, durationMs);
  await prepareOffer(serve, ceiling / 2, Math.min(2 * durationMs, longestWarmUpMs))();
  if (reader) await spendCredit(serve);
  const readCpu = meterCpu();
  const readLoopDelay = meterLoopDelay();
  const outcome = await offer();
  const [cpu, loopDelay] = [readCpu(), readLoopDelay()];
  const recoveryMs = reader && policy === 'borrow' ? await timeRecovery(reader.next) : 0;

  const { answers, ids, requests, elapsedMs } = outcome;
  const latenciesMs = answers.map(({ latencyMs }) => latencyMs);
  const [p50, p99, max] = [0.5, 0.99, 1].map((share) => percentile(latenciesMs, share));
  return {
    // Borrowed ticks are the point of borrowing. Under the other policies every tick used is paid for.
    delivered: (1000 * ids.length) / (policy === 'borrow' ? elapsedMs : Math.max(elapsedMs, spanMsOf(ids))),
    latencyMs: answers.length > 0 ? { p50, p99, max } : null,
    refused: 1 - answers.length / requests,
    recoveryMs,
    cpu,
    loopDelay,
    check: reader && checkOf(outcome),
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

async function timeRecovery(next: () => bigint): Promise<number> {
  const startedMs = performance.now();
  let recoveryMs = 0;
  while (timestampOf(next()) > Date.now()) {
    await sleep(1);
    recoveryMs = performance.now() - startedMs;
  }
  return recoveryMs;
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
  return { drawn: ids.length, ...found, outOfOrder: found.outOfOrder + startedLow, leadMs: leadOf(lastIds, clocksMs) };
}
