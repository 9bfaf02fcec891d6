// A step of the clock that PostgreSQL itself sees, in its sleeps and timeouts too. libfaketime makes the step.
import { existsSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { defineLayout, layouts } from '../../dist/layout/index.js';
import { hasPostgres, makeDir, ordinaryUser, startPostgres } from '../support/servers.js';
import { newDatabase, script } from './database.js';

const library = readdirSync('/usr/lib')
  .map((dir) => `/usr/lib/${dir}/faketime/libfaketime.so.1`)
  .find((path) => existsSync(path));
if (!library) process.stderr.write('libfaketime is not installed, so the test that needs it is skipped.\n');

test.skipIf(!hasPostgres || !library)(
  'a call that sleeps during a backward step holds nobody up, and can be cancelled',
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
    const [sleeper, other] = [await database.connect(), await database.connect()];
    const bits = { timestamp: 41, worker: 10, sequence: 2 };
    await other.query(script({ layout: defineLayout({ ...layouts.snowflake, tickMs: 1000, bits }) }));
    await other.mint();

    const outcomeOf = (call) => call.then(String, ({ code }) => code);
    const waiting = outcomeOf(sleeper.mint(100));
    const state = `SELECT wait_event FROM pg_stat_activity WHERE pid = ${sleeper.processID}`;
    await expect.poll(() => other.value(state), { timeout: 4000 }).toBe('PgSleep');
    setOffset('-3600');

    expect(await outcomeOf(other.mint())).toBe('55000');
    await other.query(`SELECT pg_cancel_backend(${sleeper.processID})`);
    // It is refused like the other, if it woke between the look at it and the step.
    expect(['57014', '55000']).toContain(await waiting);
    setOffset('+0');
    expect(await sleeper.mint()).toHaveLength(1);
  },
);
