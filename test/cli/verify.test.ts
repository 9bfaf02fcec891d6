import { expect, test } from 'vitest';
import { IdLog } from '../../dist/files/ids/duplicates.js';
import { layouts } from '../../dist/layout/index.js';
import { runCli, runScript } from '../support/process.js';
import { seeded } from '../support/random.js';
import { folderWith } from './files.js';

const idOf = (ms, worker, sequence = 1) => layouts.snowflake.encode({ timestamp: 1.7e12 + ms, worker, sequence });
const [a, b, c, d] = [idOf(0, 1), idOf(0, 2), idOf(5, 3), idOf(1000, 8)];

function batchOf(ids, lines) {
  const array = BigUint64Array.from(ids);
  return { count: ids.length, ids: array, words: new Uint32Array(array.buffer), lines: Float64Array.from(lines) };
}

test('a header in Windows-1251 is no bad ID, though its letters decode as symbols', async () => {
  const input = Buffer.from(`\xe8\xec\xff,\xb9 \xe7\xe0\xea\xe0\xe7\xe0\n\xe0,${a}\n`, 'latin1');
  expect(await runCli(['verify', '--column', '2'], { input })).toMatchObject({ code: 0, stderr: '' });
});

test('sound IDs pass, with their count, span, worker IDs and order', async () => {
  expect(await runCli(['verify'], { input: `id\n${a}\n${b}\n${c}\n${d}\n` })).toMatchObject({
    code: 0,
    stderr: '',
    stdout: `IDs         4
from        2023-11-14T22:13:20.000Z
to          2023-11-14T22:13:21.000Z
worker IDs  1-3,8
in order    yes
unreadable  0
duplicates  0
`,
  });
});

test('IDs out of order pass, and an empty input does with a warning', async () => {
  const result = await runCli(['verify'], { input: `${b}\n${d}\n${a}\n` });
  expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/from .*20.000Z[^$]*no, first at line 3/) });
  expect(await runCli(['verify'])).toMatchObject({ code: 0, stderr: expect.stringContaining('holds no IDs') });
});

test('duplicates are found across files, with their lines', async () => {
  const cwd = folderWith({
    'one.csv': `n,id\n"x\ny",${a}\nz,${b}\nz,${b}\n`,
    'two.jsonl': `{"id":${c}}\n{"id":"${a}"}\n`,
  });
  const args = ['verify', 'one.csv', 'two.jsonl', '--column', 'id'];
  const { code, stdout } = await runCli(args, { cwd });
  expect(code).toBe(1);
  expect(stdout).toContain(
    `duplicates  2\n  ${a}: one.csv line 2, two.jsonl line 2\n  ${b}: one.csv line 4, one.csv line 5\n`,
  );

  const json = await runCli([...args, '--json', '--layout', 'twitter'], { cwd });
  const [one, two] = ['one.csv', 'two.jsonl'].map((file) => (line) => ({ file, line }));
  expect(JSON.parse(json.stdout)).toEqual({
    ok: false,
    count: 5,
    from: '2023-11-14T22:13:20.000Z',
    to: '2023-11-14T22:13:20.005Z',
    workerIds: [1, 2, 3],
    fields: { datacenter: [0] },
    inOrder: false,
    firstOutOfOrder: two(2),
    unreadable: 0,
    repeats: 2,
    duplicates: [
      { id: String(a), times: 2, places: [one(2), two(2)] },
      { id: String(b), times: 2, places: [one(4), one(5)] },
    ],
  });
});

test('an unreadable ID fails, and only the first twenty are shown', async () => {
  const { code, stdout, stderr } = await runCli(['verify'], { input: `${a}\n${'1.1E+18\n'.repeat(30)}` });
  expect([code, stdout]).toEqual([1, expect.stringContaining('unreadable  30\n')]);
  expect(stderr).toMatch(/^flakepool: line 2: .*\n(.*scientific.*\n){19}$/);
});

test('a file whose IDs lost digits fails, also beside a sound one', async () => {
  const cwd = folderWith({
    'sound.txt': `${a}\n${b}\n`,
    'rounded.csv': 'id,name\n1050118621198920000,a\n1150118621198930000,b\n',
  });
  const stderr = expect.stringMatching(/^flakepool: rounded.csv: .*digits were lost/);
  expect(await runCli(['verify', 'sound.txt', 'rounded.csv'], { cwd })).toMatchObject({ code: 1, stderr });
});

test.each([
  ['missing.txt', /Cannot read missing.txt: no such file/],
  ['rows.csv', /rows.csv: The input has several columns/],
])('%s among the files gives its name and no verdict', async (name, message) => {
  const cwd = folderWith({ 'ids.txt': `${a}\n`, 'rows.csv': `n,key\nx,${b}\n` });
  const result = await runCli(['verify', 'ids.txt', name], { cwd });
  expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
});

test.each([1, 2, 3])('the log agrees with a Map on random IDs, lines and files, seed %i', (seed) => {
  const random = seeded(seed);
  const log = new IdLog();
  const places = new Map();
  let count = 0;
  for (const file of ['a', 'b', 'b']) {
    let line = 0;
    for (let batches = 0; batches < 6; batches++) {
      const pick = () => (BigInt(random.between(0, 300)) << 32n) + BigInt(random.between(0, 10 ** (seed + 2)));
      const ids = Array.from({ length: random.between(0, 28_000) }, pick);
      const gaps = random.chance(0.2);
      const lines = ids.map((id) => {
        line += gaps ? random.between(1, 3) : 1;
        places.set(id, [...(places.get(id) ?? []), { file, line }]);
        return line;
      });
      log.add(batchOf(ids, lines), file);
      count += ids.length;
    }
  }
  const repeated = [...places].filter(([, all]) => all.length > 1).sort(([x], [y]) => Number(x - y));
  expect(log.duplicates()).toEqual({
    repeats: count - places.size,
    different: repeated.length,
    duplicates: repeated
      .slice(0, 1000)
      .map(([id, all]) => ({ id: String(id), times: all.length, places: all.slice(0, 10) })),
  });
});

test.each([0n, 32n])('IDs that differ in only one word, at bit %s, are no duplicates', (shift) => {
  const lines = Array.from({ length: 100 }, (_, index) => index + 1);
  const ids = lines.map((line) => BigInt(100 - line) << shift);
  const log = new IdLog();
  log.add(batchOf(ids, lines), 'f');
  expect(log.duplicates().repeats).toBe(0);
});

test('a repeat among IDs in order is found, at the edge of a batch too, and the limit is stated', () => {
  const log = new IdLog();
  log.add(batchOf([a, b], [1, 2]), 'f');
  log.add(batchOf([b, c], [3, 4]), 'f');
  expect([log.firstDescent, log.duplicates().repeats]).toEqual([undefined, 1]);
  expect(() => log.add({ count: 1e9 - 3 }, 'f')).toThrow('more than 1000000000 IDs');
});

test('an ID costs under 10 bytes, even while the IDs are sorted', async () => {
  const { stdout } = await runScript(`
    import { IdLog } from './dist/files/ids/duplicates.js';
    const ids = new BigUint64Array(4000);
    const batch = { count: 4000, ids, words: new Uint32Array(ids.buffer), lines: new Float64Array(4000) };
    const log = new IdLog();
    const before = process.memoryUsage().arrayBuffers;
    for (let line = 0; line < 2e6; log.add(batch, 'f')) {
      for (let at = 0; at < 4000; at++) batch.words[2 * at] = -(batch.lines[at] = ++line);
    }
    const { sort } = BigUint64Array.prototype;
    let most = 0;
    BigUint64Array.prototype.sort = function () {
      most = Math.max(most, process.memoryUsage().arrayBuffers - before);
      return sort.call(this);
    };
    log.duplicates();
    console.log(most / 2e6);`);
  expect(Number(stdout)).toBeGreaterThan(8);
  expect(Number(stdout)).toBeLessThan(10);
});
