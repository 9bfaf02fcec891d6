import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createPool, defineLayout, layouts, parseId } from '../../dist/index.js';
import { cliPath, start } from '../support/process.js';
import { expectReleased, generate, linesOf, withOldFile } from './generating.js';

const linux = process.platform === 'linux';
const workersOf = (text, layout = layouts.snowflake) => new Set(linesOf(text).map((id) => layout.decode(id).worker));

test.each(['decimal', 'hex', 'base32', 'base62', 'uint64le', 'uint64be'])(
  '%s: fresh, increasing IDs',
  async (format) => {
    const from = Date.now();
    const { code, bytes, stdout, stderr } = await generate(`-n 100_001 --format ${format}`);
    const read = format === 'uint64le' ? 'readBigUInt64LE' : 'readBigUInt64BE';
    const ids = format.startsWith('uint64')
      ? Array.from({ length: bytes.length / 8 }, (_, index) => bytes[read](index * 8))
      : linesOf(stdout).map((line) => parseId(line, format));
    expect([code, stderr, ids.length]).toEqual([0, '', 100_001]);
    expect(ids.findIndex((id, index) => index > 0 && id <= ids[index - 1])).toBe(-1);
    expect(ids[0]).toBeGreaterThanOrEqual(layouts.snowflake.minIdAt(from));
    expect(ids.at(-1)).toBeLessThanOrEqual(layouts.snowflake.maxIdAt(Date.now()));
  },
);

test('-n 0 gives nothing', async () => {
  expect(await generate('-n 0')).toMatchObject({ code: 0, stdout: '', stderr: '' });
});

describe('pool flags', () => {
  test('--worker-ids are the ones used', async () => {
    expect(workersOf((await generate('-n 1e5 --worker-ids 3-4,9 --threads 1')).stdout)).toEqual(new Set([3, 4, 9]));
  });

  test('the default count shrinks to fit --among and the layout', async () => {
    expect(workersOf((await generate('-n 1e5 --among 5-6 --threads 1')).stdout)).toEqual(new Set([5, 6]));
    expect(linesOf((await generate('-n 3 --layout mastodon')).stdout)).toHaveLength(3);
  });

  test('--layout, --epoch and --field shape the ID', async () => {
    const from = Date.now();
    const { stdout } = await generate('-n 1 --layout twitter --epoch 2024-01-01 --field datacenter=17 --worker-ids 25');
    const { timestamp, ...fields } = defineLayout({ ...layouts.twitter, epoch: '2024-01-01' }).decode(stdout.trim());
    expect(fields).toMatchObject({ datacenter: 17, worker: 25 });
    expect([from <= timestamp, timestamp <= Date.now()]).toEqual([true, true]);
  });

  test('--namespace has leases of its own', async () => {
    const pool = await createPool({ workerIds: [11] });
    onTestFinished(pool.close);
    expect(workersOf((await generate('-n 1 --worker-ids 11 --namespace other')).stdout)).toEqual(new Set([11]));
  });

  test('--on-exhausted throw fails with its code', async () => {
    const result = await generate('-n 1e6 --layout safeInteger --lease-count 1 --on-exhausted throw');
    expect(result).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^flakepool: .*ERR_SEQUENCE_EXHAUSTED\)\n$/),
    });
  });

  test('commands that want the same worker ID at once repeat no ID', async () => {
    const results = await Promise.all([1, 2, 3].map(() => generate('-n 1e5 --worker-ids 12')));
    expect(new Set(results.flatMap(({ stdout }) => linesOf(stdout))).size).toBe(300_000);
  });
});

test.each([
  ['--format hex', 'needs -n'],
  ['-n abc', '-n must be a whole number'],
  ['-n -1', '"-1"'],
  ['-n 1.5', '"1.5"'],
  ['-n 1e30', '"1e30"'],
  ['-n 1 --format octal', 'uint64be'],
  ['-n 1 -o .', 'is a directory'],
  ['-n 1 --worker-ids 1024', '0 to 1023'],
  ['-n 1 --among 9-3', '--among'],
  ['-n 1 --worker-ids 1 --lease-count 1', 'leave out'],
  ['-n 1 --among 0-3 --lease-count 5', '--lease-count must be a whole number from 1 to 4'],
  ['-n 1 --worker-ids 1 --threads 2', '--threads'],
  ['-n 1 --layout twitter', '--field datacenter=N'],
  ['-n 1 --layout twitter --field datacenter=32', '0 to 31'],
  ['-n 1 --field region=1', 'no field to set'],
  ['-n 1 --layout sonyflake', 'sequence'],
  ['-n 1 --store ftp://127.0.0.1', 'redis://'],
  ['-n 1 --on-exhausted never', 'wait, borrow, throw'],
])('%s is wrong usage', async (args, cause) => {
  const { code, stdout, stderr } = await generate(args);
  expect([code, stdout]).toEqual([2, '']);
  expect(stderr).toMatch(/^flakepool: .*\n$/);
  expect(stderr).toContain(cause);
});

test('an empty FLAKEPOOL_STORE is not taken for the host lease', async () => {
  const result = await generate('-n 1', { env: { FLAKEPOOL_STORE: '' } });
  expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('FLAKEPOOL_STORE is empty') });
});

describe.skipIf(!linux)('when the output ends early', () => {
  test.each(['SIGINT', 'SIGTERM'])('%s releases the lease, even while nobody reads', async (signal) => {
    const { child, done } = start(process.execPath, [cliPath, 'generate', '-n', '1e12', '--worker-ids', '21']);
    await once(child.stdout, 'data');
    child.stdout.pause();
    child.kill(signal);
    await once(child, 'exit');
    child.stdout.resume();
    expect(await done).toMatchObject({ signal, stderr: '' });
    await expectReleased('21');
  });
});

describe.skipIf(!linux)('-o', () => {
  test('replaces a file, and keeps its permissions', async () => {
    const { cwd, path, contents } = withOldFile();
    fs.chmodSync(path, 0o660);
    expect(await generate('-n 2 -o ids.txt', { cwd })).toMatchObject({ code: 0, stdout: '', stderr: '' });
    expect(contents()).toEqual([['ids.txt', expect.stringMatching(/^\d+\n\d+\n$/)]]);
    expect(fs.statSync(path).mode & 0o777).toBe(0o660);
  });

  test('holds every batch once, in order', async () => {
    const { cwd, path } = withOldFile();
    await generate('-n 1e6 --format uint64le --lease-count 64 -o ids.txt', { cwd });
    const ids = new BigUint64Array(new Uint8Array(fs.readFileSync(path)).buffer);
    expect([ids.length, ids.findIndex((id, index) => index > 0 && id <= ids[index - 1])]).toEqual([1e6, -1]);
  });

  test.each([
    ['SIGINT', []],
    ['SIGKILL', [expect.stringMatching(/^\.ids\.txt\.\w+\.partial$/)]],
  ])('keeps the old file after %s', async (signal, leftOver) => {
    const { cwd, path } = withOldFile();
    const args = [cliPath, 'generate', '-n', '1e9', '--layout', 'safeInteger', '-o', 'ids.txt'];
    const { child, done } = start(process.execPath, args, { cwd });
    const others = () => fs.readdirSync(cwd).filter((name) => name !== 'ids.txt');
    await vi.waitFor(() => expect(fs.statSync(join(cwd, others()[0])).size).toBeGreaterThan(0), 30_000);
    child.kill(signal);
    await done;
    expect([fs.readFileSync(path, 'utf8'), others()]).toEqual(['old\n', leftOver]);
  });

  test.each(['ids.txt', 'not-yet.txt'])('writes through a link to %s', async (name) => {
    const { cwd } = withOldFile();
    fs.mkdirSync(join(cwd, 'links'));
    fs.symlinkSync(`../${name}`, join(cwd, 'links/latest'));
    await generate('-n 2 -o links/latest', { cwd });
    expect(fs.readlinkSync(join(cwd, 'links/latest'))).toBe(`../${name}`);
    expect(linesOf(fs.readFileSync(join(cwd, name), 'utf8'))).toHaveLength(2);
  });
});
