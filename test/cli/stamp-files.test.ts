// stamp on whole files: gzip, several at once, and runs that are repeated.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { withOutput } from '../../dist/files/io/output-file.js';
import { layouts } from '../../dist/layout/index.js';
import { cliPath, runCli, runScript } from '../support/process.js';
import { folderWith } from './files.js';

const cli = (args, options?) => runCli(args.split(' '), options);
const idsIn = (text) => (String(text).match(/\d{18,19}/g) ?? []).map(BigInt);
const timesIn = (text, layout = layouts.snowflake) =>
  idsIn(text).map((id) => new Date(layout.decode(id).timestamp).toISOString());
const failure = (code, message) => ({ code, stderr: expect.stringMatching(message) });
const known = '1050118621198921728';

describe('gzip', () => {
  const rows = `n,at\n${Array.from({ length: 30_000 }, (_, n) => `${n},2021-03-04T10:15:${10 + (n % 50)}Z\n`).join('')}`;
  const packed = gzipSync(rows);

  test('is read twice, in several members, and written', async () => {
    const members = Buffer.concat([gzipSync(rows.slice(0, 1001)), gzipSync(rows.slice(1001)), Buffer.alloc(512)]);
    const cwd = folderWith({ 'in.csv.gz': members });
    expect(await cli('stamp in.csv.gz --time-column at -o out.csv.gz', { cwd })).toMatchObject({ code: 0, stderr: '' });
    const text = String(gunzipSync(readFileSync(join(cwd, 'out.csv.gz'))));
    expect(text.replace(/^\w+,/gm, '') === rows).toBe(true);
    expect(JSON.parse((await cli('verify out.csv.gz --json', { cwd })).stdout)).toMatchObject({
      ok: true,
      count: 30_000,
    });
  });

  test('holds packed IDs too, and IDs that merely start as it does are IDs', async () => {
    const lookalike = Buffer.from(BigUint64Array.of(0x0e92_c0ff_0008_8b1fn, BigInt(known)).buffer);
    const cwd = folderWith({ 'like.bin': lookalike });
    await cli('generate -n 1000 --format uint64le -o ids.bin.gz', { cwd });
    expect(gunzipSync(readFileSync(join(cwd, 'ids.bin.gz'))).length).toBe(8000);
    const { stdout } = await cli('verify ids.bin.gz like.bin --format uint64le --json', { cwd });
    expect(JSON.parse(stdout)).toMatchObject({ ok: true, count: 1002 });
  });

  test.each([
    ['cut off', packed.subarray(0, 20_000), /gzip data is cut off/],
    ['without its last byte', packed.subarray(0, -1), /gzip data is cut off/],
    ['damaged', Buffer.concat([packed.subarray(0, -8), Buffer.alloc(8, 1)]), /gzip data is damaged/],
    ['followed by plain rows', Buffer.concat([packed, Buffer.from('1,x\n')]), /followed by other bytes/],
    [
      'with zeros between members',
      Buffer.concat([packed, Buffer.alloc(300_000), gzipSync('1,x\n')]),
      /followed by zeros/,
    ],
    ['with an endless row', gzipSync(`n,at\n1,2\n3,"${'x'.repeat(9e6)}`), /line 3: .*longer than 8388608/],
  ])('%s is an error, and leaves no file', async (_, input, message) => {
    const cwd = folderWith();
    expect(await cli('stamp -o out.csv.gz', { cwd, input })).toMatchObject(failure(1, message));
    expect(readdirSync(cwd)).toEqual([]);
  });

  test('that is cut off gets no verdict from verify', async () => {
    const input = gzipSync(`${known}\n`).subarray(0, -4);
    expect(await cli('verify', { input })).toMatchObject({ ...failure(1, /cut off/), stdout: '' });
  });

  test.each([0, 2])('that is cut off after %i bytes is known by its name', async (length) => {
    const cwd = folderWith({ 'a.csv.gz': packed.subarray(0, length) });
    expect(await cli('verify a.csv.gz', { cwd })).toMatchObject({ ...failure(1, /cut off/), stdout: '' });
  });

  test('in a pipe that stays open does not hold up a failure', async () => {
    const child = spawn(process.execPath, [cliPath, 'stamp']);
    child.stdin.write(gzipSync(`id\n${'1\n'.repeat(100)}`));
    expect(await once(child, 'exit')).toEqual([2, null]);
  });
});

test.each([
  ['stamp a.csv -o x.parquet', /x.parquet would not be .*DuckDB.*parquet\.js/],
  ['stamp a.csv -o x.csv.zst', /would not be a \.zst file/],
  ['stamp a.csv -o x.csv.gzip', /would not be a \.gzip file/],
  ['stamp a.csv -o x.jsonl.gz', /would not be a \.jsonl file/],
  ['stamp a.csv -o x.tsv', /would not be a \.tsv file/],
  ['stamp b.jsonl -o x.csv', /would write JSON Lines/],
  ['generate -n 1 -o x.XLSX', /would not be a \.xlsx file/],
  ['stamp a.csv b.jsonl', /several need --output-dir/],
  ['stamp a.csv ./a.csv --output-dir out', /would both be written/],
  ['stamp --output-dir out', /needs files/],
  ['stamp a.csv -o x.csv --output-dir out', /only one/],
])('%s is refused', async (args, message) => {
  const cwd = folderWith({ 'a.csv': 'n,m\n1,2\n', 'b.jsonl': '{}\n' });
  expect(await cli(args, { cwd })).toMatchObject(failure(2, message));
  expect(readdirSync(cwd)).toEqual(['a.csv', 'b.jsonl']);
});

describe('--output-dir', () => {
  test('28 days, newest first, take one worker ID', async () => {
    const days = Array.from({ length: 28 }, (_, index) => `2021-02-${String(28 - index).padStart(2, '0')}`);
    const cwd = folderWith(Object.fromEntries(days.map((day) => [`${day}.csv`, `n,at\n1,${day}\n2,2021-02-01\n`])));
    const names = days.map((day) => `${day}.csv`);
    const args = `stamp ${names.join(' ')} --output-dir new/keyed --time-column at --utc --worker-ids 9 --namespace days`;
    expect(await cli(args, { cwd })).toMatchObject({ code: 0, stderr: '' });
    const texts = names.map((name) => readFileSync(join(cwd, 'new/keyed', name), 'utf8'));
    expect(texts.map((text) => timesIn(text)[0].slice(0, 10))).toEqual(days);
    expect(new Set(idsIn(texts.join())).size).toBe(56);
  });

  test('files of several kinds share a lease, and a failure says which are done', async () => {
    const cwd = folderWith({
      'a.csv': 'n\n1\n',
      'b.jsonl.gz': gzipSync('{}\n'),
      'c.csv': 'n,m\n1,2\n3,4\n5\n',
      'd.csv': 'n\n1\n',
    });
    const { code, stderr } = await cli('stamp a.csv b.jsonl.gz c.csv d.csv --output-dir out --lease-count 1', { cwd });
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/done: a.csv, b.jsonl.gz\n.*not done: c.csv, d.csv\n.*c.csv: line 4: /),
    ]);
    expect(readdirSync(join(cwd, 'out'))).toEqual(['a.csv', 'b.jsonl.gz']);
    const { stdout } = await cli('verify out/a.csv out/b.jsonl.gz --json', { cwd });
    expect(JSON.parse(stdout)).toMatchObject({ ok: true, count: 2, inOrder: true, workerIds: [expect.any(Number)] });
  });

  test('a bad time in the last file stops the run before the first', async () => {
    const cwd = folderWith({ 'a.csv': 'at\n25/03/2021\n', 'b.csv': 'at\n01/02/2021\n' });
    const result = await cli('stamp a.csv b.csv --output-dir out --time-column at --utc', { cwd });
    expect(result).toMatchObject(failure(1, /^flakepool: b.csv: line 2: .*several meanings/));
    expect(readdirSync(join(cwd, 'out'))).toEqual([]);
  });
});

test('with --fill a job can be run again, and then spends no worker ID', async () => {
  const cwd = folderWith({ 'a.csv': `name,id,at\na,${known},\nb,,2021-03-04T10:15Z\n` });
  const args = 'stamp a.csv -o a.csv --fill --time-column at --worker-ids 9 --namespace again';
  expect(await cli(args, { cwd })).toMatchObject({ code: 0, stderr: '' });
  const first = readFileSync(join(cwd, 'a.csv'), 'utf8');
  expect(first).toMatch(new RegExp(`^name,id,at\na,${known},\nb,\\d{19},2021-03-04T10:15Z\n$`));
  expect(timesIn(first)[1]).toBe('2021-03-04T10:15:00.000Z');
  expect(await cli(args, { cwd })).toMatchObject({ code: 0, stderr: expect.stringContaining('No row needed an ID') });
  expect(readFileSync(join(cwd, 'a.csv'), 'utf8')).toBe(first);
});

test.each(['id,n\n1,a\n2,b\n,c\n', '{"id":1}\n{"id":2}\n{}\n'])(
  '--fill warns once of a serial key (%#)',
  async (input) => {
    const warning = expect.stringMatching(/^flakepool: warning: .*plain counter.*--column\.\n$/);
    expect(await cli('stamp --fill', { input })).toMatchObject({ code: 0, stderr: warning });
    expect(idsIn((await cli('stamp --fill --column key', { input })).stdout)).toHaveLength(3);
  },
);

describe('--fill does not mint again the IDs that it keeps', () => {
  const kept = layouts.snowflake.encode({ timestamp: Date.UTC(2021, 2, 4), worker: 9, sequence: 0 });
  const fill = '--fill --time-column at --utc';
  const refusal = failure(1, /worker ID 9 that the store did not know of.*--worker-ids/);

  test('in any of the files, on a store that has not seen them', async () => {
    const cwd = folderWith({ 'a.csv': 'id,at\n,2021-03-04\n', 'b.jsonl': `{"id":"${kept}"}\n` });
    const args = `stamp a.csv b.jsonl --output-dir out ${fill} --namespace unseen --worker-ids`;
    expect(await cli(`${args} 9`, { cwd })).toMatchObject(refusal);
    expect(readdirSync(join(cwd, 'out'))).toEqual([]);
    expect(await cli(`${args} 10`, { cwd })).toMatchObject({ code: 0 });
    expect(await cli('verify out/a.csv out/b.jsonl', { cwd })).toMatchObject({ code: 0 });
  });

  test('or in a pipe, unless they are outside its span', async () => {
    const input = `id,at\n,2021-03-05\n${kept},\n`;
    const args = (from) => `stamp ${fill} --worker-ids 9 --namespace ${from} --from ${from} --to 2021-03-06`;
    expect(await cli(args('2021-03-04'), { input })).toMatchObject({ ...refusal, stdout: '' });
    expect(await cli(args('2021-03-05'), { input })).toMatchObject({ code: 0 });
  });

  test('and the store that made them gives another worker ID', async () => {
    const cwd = folderWith({ 'a.csv': 'id,at\n,2021-03-04\n' });
    const args = `${fill} --namespace seen --among 9-10`;
    const input = `${(await cli(`stamp a.csv ${args}`, { cwd })).stdout},2021-03-04\n`;
    const { stdout } = await cli(`stamp ${args} --from 2021-03-04 --to 2021-03-05`, { input });
    expect(new Set(idsIn(stdout)).size).toBe(2);
  });
});

test('an abort between two outputs leaves no partial file', async () => {
  const dir = folderWith();
  await expect(withOutput(join(dir, 'a.csv.gz'), AbortSignal.abort(), async () => {})).rejects.toThrow(/aborted/);
  expect(readdirSync(dir)).toEqual([]);
});

test('an output is on the disk before it gets its name, and gets none if the disk refuses', async () => {
  const dir = folderWith();
  const { stdout, stderr } = await runScript(`
    import fs from 'node:fs';
    import { syncBuiltinESMExports } from 'node:module';
    const dir = ${JSON.stringify(dir)};
    const { fsync } = fs;
    const synced = [];
    fs.fsync = (fd, done) =>
      fsync(fd, () => {
        synced.push([fs.fstatSync(fd).size, fs.readdirSync(dir).filter((name) => name.endsWith('.csv'))]);
        done(synced.length === 1 ? null : new Error('the disk is gone'));
      });
    syncBuiltinESMExports();
    const { withOutput } = await import('./dist/files/io/output-file.js');
    const work = (output) => output.write(Buffer.from('rows')).then(output.finish);
    await withOutput(dir + '/a.csv', new AbortController().signal, work);
    await withOutput(dir + '/b.csv', new AbortController().signal, work).catch((error) => console.error(error.message));
    console.log(JSON.stringify(synced));`);
  expect(stdout).toBe('[[4,[]],[4,["a.csv"]]]\n');
  expect([stderr, readdirSync(dir)]).toEqual([expect.stringContaining('b.csv: the disk is gone'), ['a.csv']]);
});

describe.skipIf(process.platform === 'win32')('a new output is no more readable than its input', () => {
  async function modeAfter(mode, gid?) {
    const cwd = folderWith({ 'private.csv': 'name\nAnn\n' });
    chmodSync(join(cwd, 'private.csv'), mode);
    if (gid) chownSync(join(cwd, 'private.csv'), -1, gid);
    expect(await cli('stamp private.csv -o out.csv', { cwd })).toMatchObject({ code: 0 });
    return (statSync(join(cwd, 'out.csv')).mode & 0o777).toString(8);
  }

  test.each([
    [0o600, 0o600],
    [0o400, 0o600],
    [0o640, 0o640],
    [0o777, 0o666],
  ])('with the mode %i', async (mode, most) => {
    expect(await modeAfter(mode)).toBe((most & ~process.umask()).toString(8));
  });

  test('of another group', async () => {
    // Only root may choose any group.
    const gid = process.getuid() === 0 ? 4242 : process.getgroups().find((other) => other !== process.getgid());
    expect(await modeAfter(0o640, gid)).toBe(gid ? '600' : (0o640 & ~process.umask()).toString(8));
  });
});

describe('--time-column', () => {
  const stamp = (text, args) => cli(`stamp rows --time-column ${args}`, { cwd: folderWith({ rows: text }) });

  test('takes a time that would be seconds as a number', async () => {
    const { stdout } = await stamp('name,at\na,1971-03-04T10:15:00Z\n', 'at --layout unix');
    expect(timesIn(stdout, layouts.unix)).toEqual(['1971-03-04T10:15:00.000Z']);
  });

  test("reads mongoexport's dates, a path, and lines with no time", async () => {
    const dates = ['{"$date":"2021-06-07T08:09:10.123Z"}', '{"$date":{"$numberLong":"1623053350123"}}', 'null'];
    const text = `${dates.map((date) => `{"m":{"at":${date}}}\n`).join('')}{}\n`;
    expect(await stamp(text, 'm.at')).toMatchObject(failure(1, /line 3: .*2 rows in all.*--default-time/));
    const { stdout } = await stamp(text, 'm.at --default-time 2020-01-01');
    const [dated, usual] = ['2021-06-07T08:09:10.123Z', '2020-01-01T00:00:00.000Z'];
    expect(timesIn(stdout)).toEqual([dated, dated, usual, usual]);
    expect(await stamp(text, 'm.ta --default-time 2020-01-01')).toMatchObject(failure(1, /no key "m.ta".*"at"/));
  });

  test('settles day and month by the last row of a long file, or by the first rows of a pipe', async () => {
    const { stdout } = await stamp(`at\n${'03/04/2021\n'.repeat(12_000)}25/04/2021\n`, 'at --zone Europe/Oslo');
    expect(timesIn(stdout)[0]).toBe('2021-04-02T22:00:00.000Z');
    const piped = await cli('stamp --time-column at --utc --from 2021-01-01 --to 2022-01-01', {
      input: 'at\n03/04/2021\n03/25/2021\n',
    });
    expect(timesIn(piped.stdout)).toEqual(['2021-03-04T00:00:00.000Z', '2021-03-25T00:00:00.000Z']);
  });
});
