import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { parse } from 'csv-parse/sync';
import { describe, expect, test, vi } from 'vitest';
import { layouts } from '../../dist/layout/index.js';
import { cliPath, run, runCli } from '../support/process.js';
import { feedForever, folderWith } from './files.js';

const stamp = (args, options?) => runCli(['stamp', ...args.split(' ')], options);
const rowsOf = (count, row) => Array.from({ length: count }, (_, index) => row(index)).join('');
const idsIn = (csv) => parse(csv, { from: 2 }).map(([id]) => BigInt(id));
const timeOf = (id) => new Date(layouts.snowflake.decode(id).timestamp).toISOString();

test('a large file gets distinct, fresh, increasing IDs in place, and keeps every other byte', async () => {
  const rows = rowsOf(100_000, (index) => `${index},"caf\xe9\r\nx, ""y""",12345678901234567890\r\n`);
  const cwd = folderWith({ 'rows.csv': Buffer.from(`n,text,big\r\n${rows}`, 'latin1') });
  const from = Date.now();
  expect(await stamp('rows.csv -o rows.csv --column key', { cwd })).toMatchObject({ code: 0, stdout: '', stderr: '' });
  const result = readFileSync(join(cwd, 'rows.csv'), 'latin1');
  const ids = [...result.matchAll(/^\d{19}(?=,)/gm)].map(([id]) => BigInt(id));
  expect([ids.length, new Set(ids).size]).toEqual([100_000, 100_000]);
  expect(ids.findIndex((id, index) => id <= ids[index - 1])).toBe(-1);
  expect(ids[0]).toBeGreaterThanOrEqual(layouts.snowflake.minIdAt(from));
  expect(result.replace(/^\d{19},/gm, '') === `key,n,text,big\r\n${rows}`).toBe(true);
  const verified = await runCli(['verify', 'rows.csv', '--column', 'key', '--json'], { cwd });
  expect(JSON.parse(verified.stdout)).toMatchObject({ ok: true, count: 100_000, inOrder: true });
});

test('JSON Lines from a pipe get a string as their first key', async () => {
  const { stdout } = await stamp('-', { input: '{"n":12345678901234567890}\n{}\n' });
  expect(stdout).toMatch(/^\{"id":"(\d{19})","n":12345678901234567890\}\n\{"id":"(?!\1)\d{19}"\}\n$/);
});

test('an empty input is stamped with a warning', async () => {
  const stderr = 'flakepool: warning: The input has no rows.\n';
  expect(await stamp('-', { input: '' })).toMatchObject({ code: 0, stderr });
});

test.each([
  ['who,weight,note\n,kg,\nA,1,x\nB,2,y\n', /line 2: .*may hold units.*--all-rows/],
  ['who,weight\nA,1\nB,2\nTotal,3\n\n', /line 4: .*looks like a total.*--all-rows/],
  ['who,cost\nA,5 €\nB,7 €\nTotal,12 €\n', /line 4: .*looks like a total/],
])('%j is refused, and --all-rows gives each row an ID', async (input, message) => {
  const cwd = folderWith();
  expect(await stamp('-o out.csv', { cwd, input })).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  expect(readdirSync(cwd)).toEqual([]);
  const { code, stdout, stderr } = await stamp('--all-rows', { input });
  expect([code, stderr, stdout.match(/^\d{19},/gm).length]).toEqual([0, '', 3]);
});

test.each([
  ['brand,price\nTotal,1.6\nShell,1.8\nTotal,1.75\n', ''],
  ['name,mail\nBo,a@example.com\nSum,b@example.com\n', ''],
  ['brand,price,id\nShell,1.8,\nTotal,1.75,1050118621198921729\n', '--fill'],
  ['name,share\nA,1e-05\nB,2\nC,3\n', '--header-line 1'],
  ['note\r\r\nfirst\r\r\nb\r\r\n', ''],
])('%j has no units, total or null', async (input, flags) => {
  expect(await stamp(`- ${flags}`.trim(), { input })).toMatchObject({ code: 0, stderr: '' });
});

test('units are found above a column with nulls, and a name beyond ASCII is kept out of mixed encodings', async () => {
  expect((await stamp('-', { input: 'day,rain\n,mm\n1,NA\n2,3\n3,2\n' })).stderr).toContain('may hold units');
  const input = Buffer.from('name,n\n\xc3\xa9,1\n\xe9,2\n', 'latin1');
  expect((await stamp('--column né', { input })).stderr).toContain('would be written in UTF-8');
});

test('the lines above the header are left as they were, and stamp says so', async () => {
  expect(await stamp('-', { input: 'Orders\n\nwho;total\nA;1\n' })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Orders\n\nid;who;total\n\d{19};A;1\n$/),
    stderr: 'flakepool: Line 3 is the header. The lines above it are unchanged.\n',
  });
});

test('a file larger than the heap is stamped', async () => {
  const input = `n,text\n${`1,"${'x'.repeat(90)}"\n`.repeat(500_000)}`;
  const options = { input, stdio: ['pipe', 'ignore', 'pipe'] };
  const result = await run(process.execPath, ['--max-old-space-size=24', cliPath, 'stamp'], options);
  expect(result).toMatchObject({ code: 0, stderr: '' });
});

describe('a failure leaves nothing that looks whole', () => {
  const input = `n,text\n${'1,plain\n'.repeat(30_000)}2,too,many\n`;

  test('in a file', async () => {
    const cwd = folderWith({ 'out.csv': 'old' });
    const result = await stamp('-o out.csv', { cwd, input });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('line 30002: ') });
    expect([readdirSync(cwd), readFileSync(join(cwd, 'out.csv'), 'utf8')]).toEqual([['out.csv'], 'old']);
  });

  test('in a pipe', async () => {
    const { code, stdout } = await stamp('-', { input });
    expect([code, stdout.slice(-200)]).toEqual([1, expect.stringMatching(/,plain\n"flakepool stamp failed here.*\n$/)]);
    expect(() => parse(stdout)).toThrow('Quote Not Closed');
  });

  test.skipIf(process.platform === 'win32')('after Ctrl-C, while the input is silent', async () => {
    const cwd = folderWith();
    const child = spawn(process.execPath, [cliPath, 'stamp', '-o', 'out.csv'], { cwd });
    child.stdin.write(`n\n${'1\n'.repeat(100)}`);
    const written = () => expect(readFileSync(join(cwd, readdirSync(cwd)[0]), 'utf8')).toContain('id,n');
    await vi.waitFor(written, { timeout: 30_000 });
    child.kill('SIGINT');
    expect([await once(child, 'exit'), readdirSync(cwd)]).toEqual([[null, 'SIGINT'], []]);
  });

  test.each([
    ['an unclosed quote', 'a,b\n1,2\n3,"x\n', '4,5\n', /line 3: .*longer than 8388608.*unclosed/],
    ['an endless row', '', 'a,', /line 1: .*longer than 8388608/],
    ['blank lines', '', '\n', /There is still no row after 65,536 lines/],
    ['an endless object', '{"a":1}\n{"a":"', 'x', /line 2: .*longer than 8388608/],
  ])('after %s in endless input', async (_, first, piece, message) => {
    const cwd = folderWith();
    const child = spawn(process.execPath, [cliPath, 'stamp', '-o', 'out'], { cwd });
    feedForever(child, piece.repeat(10_000), first);
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
    expect([code, stderr, readdirSync(cwd)]).toEqual([1, expect.stringMatching(message), []]);
    expect(stderr).toMatch(/ \(ERR_INVALID_INPUT\)\n$/);
  });

  test('and does not wait for the rest of a pipe', async () => {
    const child = spawn(process.execPath, [cliPath, 'stamp']);
    child.stdin.write(`id\n${'1\n'.repeat(100)}`);
    expect(await once(child, 'exit')).toEqual([2, null]);
  });
});

describe('--time-column', () => {
  const legacy = `name,created_at
late,2021-03-04T05:06:07.089Z
early,2016-01-02 03:04:05+00
just before,1451703840000
same,2016-01-02 04:04:05+01
`;

  test("gives each row an ID with the row's time, and a second run repeats none", async () => {
    const cwd = folderWith({ 'old.csv': legacy });
    const first = await stamp('old.csv --time-column created_at', { cwd });
    const second = await stamp('old.csv --time-column 2', { cwd });
    const times = ['2021-03-04T05:06:07.089Z', '2016-01-02T03:04:05.000Z', '2016-01-02T03:04:00.000Z'];
    for (const { stdout } of [first, second]) expect(idsIn(stdout).map(timeOf)).toEqual([...times, times[1]]);
    expect(new Set([...idsIn(first.stdout), ...idsIn(second.stdout)]).size).toBe(8);
    expect(first.stdout.replace(/^\w+,/gm, '')).toBe(legacy);
  });

  test('spreads the rows of one midnight over the next ticks', async () => {
    const cwd = folderWith({ 'old.csv': `day\n${'2020-01-01\n'.repeat(100_000)}` });
    const { stdout } = await stamp('old.csv --time-column day --utc', { cwd, env: { TZ: 'Asia/Tokyo' } });
    const ids = BigUint64Array.from(idsIn(stdout)).sort();
    expect(new Set(ids).size).toBe(100_000);
    expect([ids[0], ids.at(-1)].map(timeOf)).toEqual(['2020-01-01T00:00:00.000Z', '2020-01-01T00:00:00.024Z']);
  });

  test('names the way out when they do not fit', async () => {
    const cwd = folderWith({ 'old.csv': `day\n${'2020-01-01\n'.repeat(9)}` });
    const args = 'old.csv --time-column day --utc --bits timestamp=32,worker=8,sequence=2 --tick-ms 1000';
    expect((await stamp(args, { cwd })).stderr).toMatch(/line 10: .*--lease-count.*ERR_SEQUENCE_EXHAUSTED/);
    expect(new Set(idsIn((await stamp(`${args} --lease-count 2`, { cwd })).stdout)).size).toBe(9);
  });

  test('names --to when that is what leaves them no room', async () => {
    const cwd = folderWith({ 'old.csv': `day\n${'2020-01-01\n'.repeat(4097)}` });
    const args = 'old.csv --time-column day --utc --to 2020-01-01';
    expect((await stamp(args, { cwd })).stderr).toMatch(/line 4098: .*set --to a second after/);
    expect(new Set(idsIn((await stamp(`${args}T00:00:01Z`, { cwd })).stdout)).size).toBe(4097);
  });

  test('needs the span of a pipe, and holds its rows to it', async () => {
    const input = '{"at":1451703840000}\n{"at":"2016-01-03T00:00:00Z"}\n';
    const spanless = await stamp('--time-column at', { input });
    expect(spanless).toMatchObject({ code: 2, stderr: expect.stringContaining('Add --from and --to') });
    const short = await stamp('--time-column at --from 2016-01-01 --to 2016-01-02T12:00Z', { input });
    expect(short).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(/line 2: .*after --to/) });
    const { stdout } = await stamp('--time-column at --from 2016-01-01 --to 2016-01-04', { input });
    expect(stdout.match(/\d{18}/g).map(timeOf)).toEqual(['2016-01-02T03:04:00.000Z', '2016-01-03T00:00:00.000Z']);
  });

  test('refuses a doubtful time with its line, and spends no worker ID on it', async () => {
    const cwd = folderWith({ 'good.csv': legacy, 'empty.csv': 'name,created_at\n' });
    const args = '--time-column created_at --worker-ids 7 --namespace one';
    for (const [time, cause] of [
      ['2016-01-02 03:04:05', /no time zone.*--utc/],
      ['2016-01-02', /no time zone.*--utc/],
      ['01/02/2016 03:04', /several meanings/],
      ['2016-02-30 03:04Z', /no real time/],
      ['1451703840', /Unix seconds/],
      ['', /empty/],
      ['2009-01-01T00:00Z', /before the layout's epoch/],
      ['2999-01-01T00:00Z', /in the future/],
    ]) {
      const dir = folderWith({ 'bad.csv': `${legacy}bad,${time}\n` });
      const result = await stamp(`bad.csv ${args}`, { cwd: dir });
      expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(/^flakepool: line 6: /) });
      expect(result.stderr).toMatch(cause);
    }
    expect(await stamp(`empty.csv ${args}`, { cwd })).toMatchObject({ code: 0, stdout: 'id,name,created_at\n' });
    expect((await stamp(`good.csv ${args}`, { cwd })).code).toBe(0);
    expect((await stamp(`good.csv ${args}`, { cwd })).stderr).toContain('ERR_WORKER_IDS_TAKEN');
  });

  test('counts the rows before the epoch, and --clamp gives them the epoch', async () => {
    const cwd = folderWith({
      'old.csv': 'name,at\na,2024-03-01T10:00:00Z\nb,1999-01-01T00:00:00Z\nc,1961-01-01T00:00Z\n',
    });
    const refusal = expect.stringMatching(/line 3: .*2 rows in all\. Add --clamp/);
    expect(await stamp('old.csv --time-column at', { cwd })).toMatchObject({ code: 1, stdout: '', stderr: refusal });
    const { code, stdout, stderr } = await stamp('old.csv --time-column at --clamp', { cwd });
    expect([code, stderr]).toEqual([0, expect.stringMatching(/^flakepool: warning: 2 rows, the first on line 3/)]);
    const epoch = new Date(layouts.snowflake.epoch).toISOString();
    expect(idsIn(stdout).map(timeOf)).toEqual(['2024-03-01T10:00:00.000Z', epoch, epoch]);
    expect(await runCli(['verify'], { input: stdout })).toMatchObject({ code: 0 });
  });

  describe('gives its worker ID back if it fails before any ID has left', () => {
    const good = '1,2016-01-02T03:04Z\n'.repeat(20_000);
    const files = { 'good.csv': `n,at\n${good}`, 'bad.csv': `n,at\n${good}2,soon\n` };

    test.each([
      ['in its first rows', 'n,at\n2,soon\n', '', true],
      ['with a file that was never put in place', files['bad.csv'], ' -o out.csv', true],
      ['with one that was compressed', files['bad.csv'], ' -o out.csv.gz', true],
      ['but not once rows are in a pipe', files['bad.csv'], '', false],
      ['or in a device', files['bad.csv'], ' -o /dev/null', false],
    ])('%s', async (_, input, output, isFree) => {
      const options = { cwd: folderWith(files), env: { FLAKEPOOL_STORE: `host:${folderWith()}` } };
      const args = '--time-column at --worker-ids 7 --from 2016-01-01 --to 2016-01-03';
      const failure = { code: 1, stderr: expect.stringContaining('"soon"') };
      expect(await stamp(args + output, { ...options, input })).toMatchObject(failure);
      const again = await stamp(`good.csv ${args} -o out.csv`, options);
      expect([again.code, again.stderr.includes('ERR_WORKER_IDS_TAKEN')]).toEqual(isFree ? [0, false] : [1, true]);
      expect((await stamp(`good.csv ${args}`, options)).stderr).toContain('ERR_WORKER_IDS_TAKEN');
    });

    test('or once an earlier file is in place', async () => {
      const options = {
        cwd: folderWith({ ...files, 'next.csv': files['good.csv'] }),
        env: { FLAKEPOOL_STORE: `host:${folderWith()}` },
      };
      mkdirSync(join(options.cwd, 'out/next.csv'), { recursive: true });
      const args = '--time-column at --worker-ids 7';
      expect((await stamp(`good.csv next.csv --output-dir out ${args}`, options)).stderr).toContain(
        'not done: next.csv',
      );
      expect((await stamp(`next.csv ${args}`, options)).stderr).toContain('ERR_WORKER_IDS_TAKEN');
    });
  });

  test('is what --utc needs', async () => {
    expect(await stamp('--utc')).toMatchObject({ code: 2, stderr: expect.stringContaining('without --time-column') });
  });
});
