import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { cliPath, run, runCli } from '../support/process.js';
import { feedForever, folderWith } from './files.js';

const [a, b] = ['175928847299117063', '1152921504606846975'];
const decode = ['decode', '--layout', 'discord'];
const table = `id                   time (UTC)                worker  process  sequence
175928847299117063   2016-04-30T11:18:25.796Z       1        0         7
1152921504606846975  2023-09-17T10:58:26.943Z      31       31      4095
`;

test('arguments become a table in UTC', async () => {
  const result = await runCli([...decode, a, b], { env: { TZ: 'Asia/Tokyo' } });
  expect(result).toMatchObject({ code: 0, stdout: table, stderr: '' });
});

test('--json gives one object a line, and --epoch moves the time', async () => {
  const { stdout } = await runCli(['decode', '--json', '--epoch', '2015-01-01', a, a]);
  const row = { id: a, time: '2016-04-30T11:18:25.796Z', timestamp: 1462015105796, worker: 32, sequence: 7 };
  expect(stdout).toBe(`${JSON.stringify(row)}\n`.repeat(2));
});

describe('a file reads like a clean one', () => {
  test.each([
    ['when clean', `${a}\n${b}\n`],
    ['with a byte-order mark, CRLF and no last newline', `\ufeff${a}\r\n${b}`],
    ['joined from two marked files', `\ufeff${a}\n\ufeff${b}\n\x1a`],
    ['from PowerShell', Buffer.from(`\ufeff\r\nId\r\n--\r\n${a}\r\n${b}\r\n\r\n`, 'utf16le')],
    ["from PowerShell's Export-Csv", `#TYPE System.Object\r\n"Id"\r\n"${a}"\r\n"${b}"\r\n`],
    ['with blank lines and padding', `\n \n  ${a}\t\n\n\u00a0${b}\u200b\n\n`],
    ['with a header and quotes', `"Message ID (64 bit)"\n " ${a}" \n'${b}'\n`],
    ['with a header in Windows-1252', Buffer.from(`Numéro\n${a}\n${b}\n`, 'latin1')],
    ["with a spreadsheet's marks for text", `="${a}"\n'${b}\n`],
    ['with empty columns', `sep=;\nid;;\n"=""${a}""";;\n;;\n${b};;\n`],
    ['in gzip', gzipSync(`${a}\n${b}\n`)],
    ['from psql', `   id\n--------\n ${a}\n ${b}\n(2 rows)\n\n`],
    ['from mysql', `+----+\n| id |\n+----+\n| ${a} |\n| ${b} |\n+----+\n`],
  ])('%s', async (_, input) => {
    expect(await runCli(decode, { input })).toMatchObject({ code: 0, stdout: table, stderr: '' });
  });
});

describe('what is no ID', () => {
  test('is reported by line, and the other lines are decoded', async () => {
    const input = `id\r\n${a}\r\n\r\n1.13E+18\r\n"1,13E+18"\r\nid\r\n${a},7\r\n-5\r\n${b}\r\n`;
    const { code, stdout, stderr } = await runCli(decode, { input });
    expect([code, stdout]).toEqual([1, table]);
    expect(stderr.trimEnd().split('\n')).toEqual(
      [
        /line 4: "1.13E\+18".*digits were lost/,
        /line 5: .*lost/,
        /line 6: "id"/,
        /line 7: .*columns/,
        /line 8: .*negative/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test.each(['1.13E+18', `x${a}`, '#VALUE!', 'NULL'])('%s is not taken for a header', async (first) => {
    const result = await runCli(decode, { input: `${first}\n${a}\n${b}\n` });
    expect(result).toMatchObject({ code: 1, stdout: table, stderr: expect.stringContaining('line 1: ') });
  });

  test.each([
    ['', 0],
    ['user_id\n', 0],
    ['invalid\n', 1],
  ])('an input of only %j exits %i', async (input, code) => {
    expect(await runCli(decode, { input })).toMatchObject({ code, stdout: '' });
  });

  test('is reported among arguments', async () => {
    const { code, stdout, stderr } = await runCli([...decode, a, '-123', '', b]);
    expect([code, stdout]).toEqual([1, table]);
    expect(stderr).toMatch(/^.*"-123" is negative.*\n.*empty.*\n$/);
  });
});

describe('streaming', () => {
  function fedForever(chunk) {
    const child = spawn(process.execPath, [cliPath, 'decode']);
    feedForever(child, chunk);
    return child;
  }

  test('an endless line is refused', async () => {
    const child = fedForever('1'.repeat(1000));
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
    expect([code, stderr]).toEqual([1, expect.stringMatching(/line 1: .*longer than 65536/)]);
  });

  test('endless input is answered as it comes, and ends quietly when the reader leaves', async () => {
    const child = fedForever(`${a}\n`.repeat(1000));
    await once(child.stdout, 'data');
    child.stdout.destroy();
    const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, 'exit')]);
    expect([code, stderr]).toEqual([0, '']);
  });

  test('a file larger than the heap is decoded', async () => {
    const input = `${a}\n`.repeat(1_000_000);
    const result = await run(process.execPath, ['--max-old-space-size=16', cliPath, 'decode'], {
      input,
      stdio: ['pipe', 'ignore', 'pipe'],
    });
    expect(result).toMatchObject({ code: 0, stderr: '' });
  });
});

test('each row has its own time, within a second and across seconds', async () => {
  const times = [0, 7, 999, 1000, 1050, 999];
  const { stdout } = await runCli(['decode', '--json', '--layout', 'unix', ...times.map((ms) => `${ms * 2 ** 22}`)]);
  const rows = stdout.trimEnd().split('\n');
  expect(rows.map((row) => JSON.parse(row).time)).toEqual(times.map((ms) => new Date(ms).toISOString()));
});

test.each([
  ['0123-4567-89ABC --layout tsid --format base32', { id: '38390726480144748', time: '2020-04-15T22:31:02.458Z' }],
  [
    '180363646902239241 --epoch 2016-09-20T00:00:00+08:00 --bits timestamp=29,worker=21,sequence=13 --tick-ms 1000',
    { time: '2017-01-19T04:15:46.000Z', worker: 4, sequence: 9 },
  ],
  // Version 2 of Sonyflake, one day after its epoch.
  [`${8_640_000n << 24n} --layout sonyflake --epoch 2025-01-01`, { time: '2025-01-02T00:00:00.000Z' }],
])('decode %s', async (args, row) => {
  const { code, stdout, stderr } = await runCli(['decode', '--json', ...args.split(' ')]);
  expect([code, stderr, JSON.parse(stdout)]).toMatchObject([0, '', row]);
});

test('a file is read with --input, and a bare name gets that advice', async () => {
  const cwd = folderWith({ 'rows.csv': `n,id\nx,${a}\ny,${b}\n` });
  const wrong = await runCli([...decode, 'rows.csv'], { cwd });
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('put --input before it') });
  const right = await runCli([...decode, '--input', 'rows.csv', '--column', 'id'], { cwd });
  expect(right).toMatchObject({ code: 0, stdout: table, stderr: '' });
});

const twenty = (idOf) => Array.from({ length: 20 }, (_, index) => idOf(BigInt(index))).join('\n');

test.each([
  [
    'a spreadsheet',
    twenty((step) => 1050118621191000000n + step * 10_000n),
    /Every ID ends in 0000, as after a spreadsheet/,
  ],
  ['JSON.parse', twenty((step) => Number(1050118621198921729n + step * 4097n)), /Every ID is rounded/],
])('IDs that went through %s fail verify and stamp --fill, and decode warns', async (_, list, problem) => {
  const input = `id\n${list}\n`;
  const stderr = expect.stringMatching(new RegExp(`^flakepool: .*${problem.source}.*digits were lost.*\n$`));
  expect(await runCli(['decode'], { input })).toMatchObject({ code: 0, stderr });
  const stdout = expect.stringContaining('"ok":false');
  expect(await runCli(['verify', '--json'], { input })).toMatchObject({ code: 1, stdout, stderr });
  expect(await runCli(['stamp', '--fill'], { input: `${input}""\n` })).toMatchObject({ code: 1, stderr });
});

test('the IDs of a backfill of whole days are round, and sound', async () => {
  const input = twenty((day) => (1_600_041_600_000n + day * 86_400_000n) << 22n);
  expect(await runCli(['verify', '--layout', 'unix'], { input })).toMatchObject({ code: 0, stderr: '' });
});

describe.each(['decode', 'verify'])('%s warns once, and exits 0,', (command) => {
  test.each([
    ['of one ID that may be rounded', '1050118621198920000', /Every ID ends in 0000/],
    ['of a counter', twenty((step) => 25712847277n + step), /25712847277 .*probably a plain counter/],
    ['of another layout', '7204436857747984384', /2065-.* future\. --layout unix gives 2024-06-06T10:59:58Z\./],
  ])('%s', async (_, input, warning) => {
    const { code, stdout, stderr } = await runCli([command], { input });
    expect([code, stdout]).toEqual([0, expect.stringMatching(/T\d\d:/)]);
    expect(stderr).toMatch(/^flakepool: warning: .*\n$/);
    expect(stderr).toMatch(warning);
  });
});

test('one round ID among sound ones is no cause for a warning', async () => {
  const input = '1050118621191000000\n1050118621198921728\n1050118621191010000\n';
  expect(await runCli(['decode'], { input })).toMatchObject({ code: 0, stderr: '' });
});

test("a field's name never hides one of the output's own keys", async () => {
  const bits = 'timestamp=41,id=5,time=3,id_field=2,sequence=12';
  const { stdout } = await runCli(['decode', String((3 << 17) + (2 << 14) + (1 << 12)), '--json', '--bits', bits]);
  expect(stdout).toMatch(
    /^\{"id":"430080","time":"2010[^,]*,"timestamp":\d+,"id_field_":3,"time_field":2,"id_field":1,"sequence":0\}/,
  );
});

describe('--prefix', () => {
  const [id, plain, opaque] = ['1050118621198921728', 'usr_0x4p5a9y9bc00', 'usr_27kr3hyfmjfb3yv2a991s277z4'];
  const [key, other] = [1, 2].map((byte) => Buffer.alloc(32, byte).toString('base64'));
  const withKeys = (keys, args, input?) => runCli(args.split(' '), { input, env: { FLAKEPOOL_ID_KEYS: keys } });

  test('reads plain IDs, and opaque ones by any of the keys', async () => {
    const { code, stdout } = await withKeys(`${other}, ${key}`, `decode ${plain} ${opaque} --prefix usr`);
    expect([code, stdout.match(/^\d+/gm)]).toEqual([0, [id, id]]);
  });

  test.each([`${plain}\n${opaque}\n`, `n,id\n1,${plain}\n2,"${opaque}"\n`, `{"id":"${plain}"}\n{"id":"${opaque}"}\n`])(
    'lets verify find one ID under two spellings in %j',
    async (input) => {
      const { stdout } = await withKeys(key, 'verify --prefix usr --json', input);
      expect(JSON.parse(stdout)).toMatchObject({ count: 2, repeats: 1, unreadable: 0 });
    },
  );

  test('is named by the message for such an ID, which is not taken for a header', async () => {
    const { code, stderr } = await withKeys(undefined, 'verify', `usr_0xapaaayabcaa\n${opaque}\n`);
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/line 1: .*--prefix usr\..*\n.*line 2: .*--prefix usr, .*FLAKEPOOL_ID_KEYS/),
    ]);
  });

  test.each([
    ['no key', '', `${opaque} --prefix usr`, 1, /Put its key in FLAKEPOOL_ID_KEYS/],
    ['another key', other, `${opaque} --prefix usr`, 1, /key/],
    ['a damaged key', `${key},${other.slice(4)}`, `${opaque} --prefix usr`, 2, /FLAKEPOOL_ID_KEYS.*keys\[1\]/],
    ['another prefix', key, `${plain} --prefix ord`, 1, /ord_/],
    ['a bare ID', key, `${id} --prefix usr`, 1, /usr_/],
    ['--format', key, `${plain} --prefix usr --format hex`, 2, /leave out --format/],
  ])('with %s is refused, and shows no key', async (_, keys, args, code, message) => {
    const result = await withKeys(keys, `decode ${args}`);
    expect(result).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(message) });
    expect(result.stderr).not.toMatch(/AQEBAQEB|AgICAgIC/);
  });
});
