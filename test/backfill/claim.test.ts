// Which worker IDs a backfill gets, and what it does when its store or its rivals are in the way.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openBackfill } from '../../dist/backfill/backfill.js';
import {
  createGenerator,
  defineLayout,
  FlakepoolError,
  hostLease,
  layouts,
  memoryLease,
  reserveWorkerIds,
} from '../../dist/index.js';
import { recordAfter } from '../../dist/lease/protocol/records.js';
import { eventually } from '../support/load.js';
import { coded, ownLease, startPool } from '../support/pools.js';
import { runScript } from '../support/process.js';
import { freshNamespace } from '../support/stores.js';
import { day, fieldsOf, midnight, scripted, startBackfill, tenYears } from './support.js';

const taken = (message?) => coded('ERR_WORKER_IDS_TAKEN', message);
const workerIdsFor = async (workerIds, options) => (await startBackfill({ workerIds, ...options })).workerIds;

test('daily jobs keep to one worker ID, and each job that is run again gets another', async () => {
  const lease = ownLease({ among: '1000-1023' });
  const daily = new Set();
  for (let days = 0; days < 30; days++) daily.add(...(await workerIdsFor(lease, day(days))));
  expect(daily.size).toBe(1);
  for (let run = 0; run < 23; run++) daily.add(...(await workerIdsFor(lease, day(3))));
  expect(daily.size).toBe(24);
  await expect(workerIdsFor(lease, day(3))).rejects.toEqual(taken(/1000-1023 .* before 2020-03-05T00:00:00.000Z/));
});

test('spans that meet within a tick do not share a worker ID', async () => {
  const layout = defineLayout({ epoch: 0, tickMs: 1000, bits: { timestamp: 41, worker: 4, sequence: 8 } });
  const lease = ownLease({ among: [0] });
  await workerIdsFor(lease, { layout, to: midnight + 100 });
  await expect(workerIdsFor(lease, { layout, from: midnight + 999 })).rejects.toEqual(taken());
  expect(await workerIdsFor(lease, { layout, from: midnight + 1000 })).toEqual([0]);
});

test('where live pools have used every worker ID it fails, and its way out works', async () => {
  const namespace = freshNamespace();
  const { pool } = await startPool({ workerIds: hostLease({ namespace, among: '0-1', count: 2 }) });
  pool.next();
  const refusal = taken(/Choose among more worker IDs of this namespace/);
  await expect(workerIdsFor(hostLease({ namespace, among: '0-1' }))).rejects.toEqual(refusal);
  await pool.close();
  await expect(workerIdsFor(hostLease({ namespace, among: '0-1' }))).rejects.toEqual(refusal);

  expect(await workerIdsFor(hostLease({ namespace, among: '0-2' }))).toEqual([2]);
});

test('of three rivals that each want 4 of 6 worker IDs and each win 2, one gets its 4, and no more are spent', async () => {
  let [reads, takes] = [0, 0];
  const { lease, records } = scripted({ among: '0-5', count: 4 }, async (request, apply) => {
    const { op, identities, owner, boundMs } = request;
    // They ask for 0-3, 2-5 and 4-1, and each is first at two of them.
    if (op === 'read' && reads < 3) {
      const hidden = (reads++ + 2) % 3;
      return {
        records: identities.map((id) => (id >> 1 === hidden ? { owner: null, boundMs: tenYears.to } : undefined)),
      };
    }
    if (op === 'take' && takes < 3) {
      for (const id of [2 * takes, 2 * takes + 1]) records.set(String(id), { owner, boundMs });
      takes++;
      await eventually(() => takes === 3);
      await sleep(50);
    }
    return apply(request);
  });
  const results = await Promise.allSettled([0, 1, 2].map(() => workerIdsFor(lease)));
  expect(results.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
  expect([...records.values()].filter(({ boundMs }) => boundMs > 0)).toHaveLength(4);
});

test('a late copy of the release after a lost race gives back nothing that was won since', async () => {
  let release;
  const { lease, records } = scripted({ among: '0-1', count: 2 }, (request, apply) => {
    if (request.op === 'take' && !release) records.set('1', { owner: 'rival', boundMs: tenYears.to });
    if (request.op === 'release') {
      if (!release) records.delete('1');
      release ??= request;
      apply(release);
    }
    return apply(request);
  });
  expect(await workerIdsFor(lease)).toEqual([0, 1]);
  expect([...records.values()]).toEqual(Array(2).fill({ owner: null, boundMs: tenYears.to }));
});

test("rows from before the epoch are advised what sorts them before today's", async () => {
  const [from, to] = ['1990-01-01', '2020-01-01'];
  const advice = /Give older rows a later time.*layouts.unix.*no IDs yet, and their live pools must use it too/;
  await expect(startBackfill({ from, to })).rejects.toEqual(coded('ERR_TIME_RANGE', advice));
  for (const [layout, time] of [
    [layouts.snowflake, layouts.snowflake.epoch],
    [layouts.unix, Date.parse(from)],
  ]) {
    const workerIds = ownLease();
    const { at } = await startBackfill({ workerIds, layout, from: time, to });
    expect(at(time)).toBeLessThan((await startPool({ workerIds, layout })).pool.next());
  }
});

test('a list of worker IDs means a host lease of them all', async () => {
  const layout = defineLayout({ epoch: 1e12, bits: { timestamp: 41, worker: 7, sequence: 9 } });
  expect(await workerIdsFor([9, 7], { layout })).toEqual([7, 9]);
  await expect(workerIdsFor(hostLease({ among: '7,9' }), { layout })).rejects.toEqual(taken());
});

describe("this thread's generators", () => {
  const dayLong = (epoch) =>
    defineLayout({ epoch, tickMs: 86_400_000, bits: { timestamp: 20, worker: 4, sequence: 8 } });

  test('keep their worker IDs', async () => {
    const layout = dayLong(1e12);
    createGenerator({ layout, workerId: 0 }).next();
    const lease = ownLease({ among: '0-1' });
    expect(await workerIdsFor(lease, { layout })).toEqual([1]);
    await expect(workerIdsFor(lease, { layout })).rejects.toEqual(taken(/Generators on this thread use 0\./));
  });

  test("stay out of the span's last tick, even if made while the take is under way", async () => {
    const layout = dayLong(Date.now() - 1000);
    let early;
    const { lease } = scripted({ among: [0] }, (request, apply) => {
      if (request.op === 'take') {
        early = createGenerator({ layout, workerId: 0, onExhausted: 'borrow', maxBorrowMs: layout.tickMs }).next();
      }
      return apply(request);
    });
    const { at } = await startBackfill({ workerIds: lease, layout, from: layout.epoch, to: Date.now() });
    expect(early).toBeGreaterThan(at(layout.epoch));
  });
});

test('a job is warned when few worker IDs are left for its span, and not before', async () => {
  const [lease, warned] = [ownLease({ among: '0-23' }), []];
  for (let run = 1; run <= 24; run++) {
    await workerIdsFor(lease, {
      onWarning: ({ reason, message }) => warned.push([run, reason, /\d+/.exec(message)[0]]),
    });
    await sleep(1);
  }
  expect(warned).toEqual([2, 1, 0].map((left) => [24 - left, 'backfill-room-low', String(left)]));
});

test('a backfill that is given back leaves its span to the next, even if its release is sent again later', async () => {
  const releases = [];
  const { lease, records } = scripted({ among: [0] }, (request, apply) => {
    if (request.op === 'release') releases.push(request);
    return apply(request);
  });
  await (await openBackfill({ workerIds: lease, ...tenYears })).giveBack();
  const second = await openBackfill({ workerIds: lease, ...tenYears });
  await second.keep();
  await second.giveBack();
  records.set('0', recordAfter(records.get('0'), releases[0], 0));
  await expect(workerIdsFor(lease)).rejects.toEqual(taken());
});

describe('a store', () => {
  test('whose reply is lost is asked again, and no second worker ID is spent', async () => {
    let lost = 0;
    const { lease, records } = scripted({ among: '0-7' }, (request, apply) => {
      const reply = apply(request);
      if (request.op === 'take' && lost++ < 2) throw new Error('connection reset');
      return reply;
    });
    const [workerId] = await workerIdsFor(lease);
    expect([...records]).toEqual([[String(workerId), { owner: null, boundMs: tenYears.to }]]);
  });

  test('in which a rival wins part of the take gets the rest back, for the next job', async () => {
    const { lease, records } = scripted({ among: '0-1', count: 2 }, (request, apply) => {
      if (request.op === 'take') records.set('1', { owner: 'rival', boundMs: tenYears.to });
      return apply(request);
    });
    records.set('0', { owner: null, boundMs: 1234 });
    await expect(workerIdsFor(lease)).rejects.toEqual(taken(/needs 2 .* shows 1\./));
    expect(records.get('0')).toEqual({ owner: null, boundMs: 1234 });
  });

  test('whose clock is far behind `to` is not given a bound in its future', async () => {
    const storeTimeMs = Date.now() - 60_000;
    const { lease, records } = scripted({}, (request, apply) => ({ ...apply(request), storeTimeMs }));
    await expect(workerIdsFor(lease, { to: Date.now() })).rejects.toEqual(coded('ERR_LEASE_STORE', /clock/));
    expect(records.size).toBe(0);
  });

  test('that gives a lasting error is not asked again', async () => {
    let asked = 0;
    const { lease } = scripted({}, () => {
      throw new FlakepoolError('ERR_LEASE_STORE', `wrong password ${++asked}`);
    });
    await expect(workerIdsFor(lease)).rejects.toEqual(coded('ERR_LEASE_STORE', /^wrong password 1$/));
  });
});

test('memoryLease is warned of, and a handler that throws loses neither the warning nor the job', async () => {
  const emitted = new Promise((resolve) => {
    process.once('warning', resolve);
    onTestFinished(() => void process.off('warning', resolve));
  });
  const onWarning = () => {
    throw new Error('a broken logger');
  };
  expect(await workerIdsFor(memoryLease({ among: [3], namespace: freshNamespace() }), { onWarning })).toEqual([3]);
  expect(await emitted).toEqual(coded('ERR_INVALID_OPTION', /remembers nothing/));
});

test("after a run on memoryLease, its warning's advice repeats no ID", async () => {
  const [namespace, warnings] = [freshNamespace(), []];
  const onWarning = ({ message }) => warnings.push(message);
  const first = await startBackfill({ workerIds: memoryLease({ among: [0], namespace }), onWarning });
  expect(await eventually(() => warnings[0])).toMatch(/live pools' store.* first reserve there the worker IDs/);
  const workerIds = hostLease({ namespace, among: '0-1' });
  await reserveWorkerIds(workerIds, first.workerIds, { name: 'earlier-run' });
  expect((await startBackfill({ workerIds })).at(midnight)).not.toBe(first.at(midnight));
  await expect(workerIdsFor(workerIds)).rejects.toEqual(taken());
});

test('a program that only backfills starts no thread, and ends by itself', async () => {
  const result = await runScript(`
    import { createBackfill, hostLease } from 'flakepool';
    process.on('worker', () => console.log('a thread'));
    const workerIds = hostLease({ namespace: '${freshNamespace()}', among: [5] });
    console.log(String((await createBackfill({ workerIds, from: '2020-01-01', to: new Date() })).at('2020-03-01')));`);
  expect(result).toMatchObject({ code: 0, stderr: '' });
  expect(fieldsOf(result.stdout.slice(0, -1))).toMatchObject({ timestamp: midnight, worker: 5 });
});
