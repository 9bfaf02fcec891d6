// `flakepool sql`, as far as it needs no PostgreSQL.
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createPool, defineLayout, hostLease, layouts, listLeases } from '../../dist/index.js';
import { newStateDir } from '../server/service.js';
import { runCli } from '../support/process.js';

const sql = (dir, ...args) => runCli(['sql', ...args], { env: { FLAKEPOOL_STATE_DIR: dir } });

test('reserves the worker ID, says where, and may be run again under the same name only', async () => {
  const dir = newStateDir();
  for (let run = 0; run < 2; run++) {
    const { code, stdout, stderr } = await sql(dir, '--worker-ids', '7', '--namespace', 'shop');
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^-- Made by flakepool sql.*\$;\n$/s)]);
    expect(stderr).toContain(
      `worker ID 7 is reserved for "flakepool_id" in namespace "shop" of the lease directory ${dir}`,
    );
  }
  expect(await listLeases(hostLease({ dir, namespace: 'shop' }))).toMatchObject([
    { workerId: 7, state: 'reserved', name: 'flakepool_id' },
  ]);
  expect(await sql(dir, '--worker-ids', '7', '--namespace', 'shop', '--name', 'other')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('ERR_WORKER_IDS_TAKEN'),
  });
});

test("reserves with the layout's fields, under a name that no reservation could have", async () => {
  const dir = newStateDir();
  const flags = ['--layout', 'twitter', '--field', 'datacenter=3', '--worker-ids', '31', '--name', 'a\n"b'];
  expect((await sql(dir, ...flags)).code).toBe(0);
  expect(await listLeases(hostLease({ dir }), { layout: layouts.twitter })).toMatchObject([
    { workerId: 31, fields: { datacenter: 3 }, name: 'a?"b' },
  ]);
});

test('starts the function above what a pool borrowed just before', async () => {
  const dir = newStateDir();
  const layout = defineLayout({ ...layouts.snowflake, bits: { timestamp: 41, worker: 10, sequence: 2 } });
  const workerIds = hostLease({ dir, among: [7], count: 1 });
  const pool = await createPool({ layout, workerIds, onExhausted: 'borrow', threads: 0 });
  const last = (await pool.take(3600)).at(-1);
  await pool.close();
  const { stdout } = await sql(dir, '--worker-ids', '7', '--bits', 'timestamp=41,worker=10,sequence=2');
  expect(BigInt(/last_value, (\d+)\)/.exec(stdout)[1])).toBeGreaterThanOrEqual(last >> 12n);
});

test.each([
  ['', 'needs one worker ID'],
  ['--worker-ids 1-2', 'needs one worker ID, not "1-2"'],
  ['--worker-ids 1024', 'from 0 to 1023'],
  ['--worker-ids 1 --layout sonyflake', 'The layout sonyflake is refused'],
  ['--worker-ids 1 --bits worker=10,timestamp=41,sequence=12', 'this layout is worker, timestamp, sequence'],
  ['--worker-ids 1 --tick-ms 10001', 'at most 10000 ms'],
  ['--worker-ids 1 --layout twitter', '--field datacenter=N'],
  [`--worker-ids 1 --name ${'é'.repeat(30)}`, 'has 60 bytes'],
])('"%s" is wrong usage, and reserves nothing', async (args, cause) => {
  const dir = newStateDir();
  const result = await sql(dir, ...args.split(' ').filter(Boolean));
  expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
  expect(readdirSync(dir)).toEqual([]);
});
