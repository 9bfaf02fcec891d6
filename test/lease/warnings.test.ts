import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { warningOf, warningReasons } from '../../dist/errors.js';
import { FlakepoolError } from '../../dist/index.js';
import { textOf } from '../docs/pages.js';
import { eventually } from '../support/load.js';
import { coded, ownLease, startPool } from '../support/pools.js';
import { wrapStore } from '../support/wrapped-store.js';

test('an error is an instance of a subclass only if it is one', () => {
  class Mine extends FlakepoolError {}
  class Yours extends FlakepoolError {}
  const [plain, mine] = [new FlakepoolError('ERR_CLOSED', ''), new Mine('ERR_CLOSED', '')];
  const ofAnotherCopy = { [Symbol.for('flakepool.error')]: true };
  const kindsOf = (value) => [FlakepoolError, Mine, Yours].filter((kind) => value instanceof kind);
  expect([plain, mine, ofAnotherCopy, new Error(), null].map(kindsOf)).toEqual([
    [FlakepoolError],
    [FlakepoolError, Mine],
    [FlakepoolError],
    [],
    [],
  ]);
});

test('the manual gives every reason with its code', () => {
  const rows = [...textOf('docs/operating.md').matchAll(/^\| (.+?) \| `(ERR_\w+)`/gm)];
  const listed = rows.flatMap(([, reasons, code]) => reasons.match(/[a-z-]+/g).map((reason) => `${reason} ${code}`));
  expect(listed.sort()).toEqual(warningReasons.map((reason) => `${reason} ${warningOf(reason, '').code}`).sort());
});

test.each([
  ['store-unreachable', () => Promise.reject(new Error('down'))],
  ['store-refused', () => Promise.reject(new FlakepoolError('ERR_LEASE_STORE', 'wrong password'))],
  ['ttl-differs', async (reply) => ({ ...reply, cautions: [warningOf('ttl-differs', 'with a reason')] })],
  ['lease-lost', async ({ records }) => ({ records: records.map(() => ({ owner: 'rival', boundMs: 1 })) })],
  ['store-quarantined', async ({ records }) => ({ records: records.map(() => undefined), quarantinedForMs: 50 })],
  ['writes-lost', async (reply) => ({ ...reply, before: reply.records.map(() => undefined) })],
])('a renewal can warn of %s', async (reason, meddle) => {
  const workerIds = wrapStore(ownLease({ ttlMs: 100 }), async (request, send) =>
    request.op === 'renew' ? meddle(await send(request)) : send(request),
  );
  const { warnings } = await startPool({ workerIds, threads: 0 });
  await eventually(() => warnings.some((warning) => warning.reason === reason));
  expect(warnings.filter((warning) => warning.code !== warningOf(warning.reason, '').code)).toEqual([]);
});

test('a store that answers only after ttlMs is named as a cause', async () => {
  let delayMs = 0;
  const workerIds = wrapStore(ownLease({ ttlMs: 100 }), (request, send) => sleep(delayMs).then(() => send(request)));
  const { pool } = await startPool({ workerIds, threads: 0, timeoutMs: 200 });
  delayMs = 300;
  await sleep(200);
  await expect(pool.nextAsync()).rejects.toEqual(coded('ERR_LEASE_EXPIRED', /longer than ttlMs/));
});
