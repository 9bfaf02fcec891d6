// A take that loses its first race asks again under the same token, which states an older reading of the clock.
import { expect, test } from 'vitest';
import { layouts } from '../../dist/index.js';
import { allocateGrant, SharedGrant } from '../../dist/lease/clients/holder/grant.js';
import { Holder } from '../../dist/lease/clients/holder/holder.js';
import { recordAfter } from '../../dist/lease/protocol/records.js';
import { WorkerIdSet } from '../../dist/lease/worker-ids.js';
import { noTick } from '../../dist/sequence/sequencer.js';
import { Timeline } from '../../dist/sequence/timeline.js';

const trueMs = 1.7e12;
const ttlMs = 1000;

test('after ID time is set back, it waits for a bound that only its token has passed', () => {
  let elapsedMs = 0;
  let aheadMs = 5000;
  const nowMs = () => trueMs + elapsedMs + aheadMs;
  const rivalBoundMs = trueMs + 3000;
  const records = new Map([['1', { owner: 'rival', boundMs: rivalBoundMs }]]);
  const timeline = new Timeline(layouts.snowflake);
  const grant = new SharedGrant(allocateGrant(1), timeline);
  const steps = new Holder({
    count: 1,
    among: WorkerIdSet.of([0, 1]),
    ttlMs,
    maxBorrowMs: 0,
    clockToleranceMs: 0,
    store: { name: 'the store' },
    timeline,
    clock: {
      read: nowMs,
      get wallMs() {
        return nowMs();
      },
      monotonicMs: () => elapsedMs,
    },
    mint: { grant, highestTick: () => noTick, frontMs: nowMs, alertAll() {} },
    neighbours: { uses: () => false, enter() {}, leave() {} },
    slotOf: (workerId) => ({ workerId, identity: String(workerId) }),
    newOwner: () => 'taker',
    random: () => 0,
    report() {},
    warn() {},
  }).run();

  function answer(request) {
    if (request.op === 'take' && aheadMs > 0) {
      // Another wins the first race, and the clock is set right.
      records.set('0', { owner: 'winner', boundMs: trueMs + 60_000 });
      aheadMs = 0;
    }
    const after = request.identities.map((identity, index) => recordAfter(records.get(identity), request, index));
    for (const [index, record] of after.entries()) if (record) records.set(request.identities[index], record);
    return { reply: { records: after } };
  }

  for (let { value } = steps.next(); !grant.read() && elapsedMs < 10_000; ) {
    if ('waitMs' in value) elapsedMs += Math.ceil(value.waitMs);
    ({ value } = steps.next('request' in value ? answer(value.request) : undefined));
  }
  expect(grant.read().workerIds).toEqual([1]);
  // Below the rival's bound, a successor could mint the rival's ticks again.
  expect(records.get('1').boundMs).toBeGreaterThan(rivalBoundMs + ttlMs);
});
