// A step of the clock that PostgreSQL itself sees, in its sleeps and timeouts too. libfaketime makes the step.
import { existsSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { defineLayout, layouts } from '../../dist/layout/index.js';
import { hasPostgres, makeDir, ordinaryUser, startPostgres } from '../support/servers.js';
import { newDatabase, script } from './database.js';

const library = readdirSync('/usr/lib')
  .map((dir) => `/usr/lib/${dir}/faketime/libfaketime.so.1`)
  .find((path) => existsSync(path));
if (!library) process.stderr.write('libfaketime is not installed, so the test that needs it is skipped.\n');

test.skipIf(!hasPostgres || !library)(
  'calls that wait during a backward step end, where pg_sleep does not',
  async () => {
    const dir = makeDir('clock', ordinaryUser());
    const file = join(dir, 'offset');
    function setOffset(seconds) {
      writeFileSync(`${file}.new`, seconds);
      renameSync(`${file}.new`, file);
    }
    setOffset('+0');
    const env = { FAKETIME_TIMESTAMP_FILE: file, FAKETIME_NO_CACHE: '1', FAKETIME_DONT_FAKE_MONOTONIC: '1' };
    const server = await startPostgres({ env: { LD_PRELOAD: library, ...env } });
    onTestFinished(() => server.cleanup().then(() => rmSync(dir, { recursive: true })));
    const database = await newDatabase(server);
    const [observer, sleeper, ...minters] = await Promise.all(Array.from({ length: 5 }, () => database.connect()));
    const bits = { timestamp: 41, worker: 10, sequence: 2 };
    await observer.query(script({ layout: defineLayout({ ...layouts.snowflake, tickMs: 1000, bits }) }));
    for (const client of [sleeper, ...minters]) await client.query("SET statement_timeout = '5s'");

    const outcomeOf = (call) => call.then(String, ({ code }) => code);
    const waiting = minters.map((client) => outcomeOf(client.mint(100)));
    const asleep = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'advisory'";
    await expect.poll(() => observer.value(asleep), { timeout: 4000 }).toBe('2');
    const sleeping = outcomeOf(sleeper.query('SELECT pg_sleep(2)'));
    await expect.poll(() => observer.value(asleep.replace('advisory', 'PgSleep'))).toBe('1');
    setOffset('-3600');

    expect(await Promise.all(waiting)).toEqual(['55000', '55000', '55000']);
    expect(await Promise.race([sleeping, sleep(2500, 'still asleep')])).toBe('still asleep');
  },
);
