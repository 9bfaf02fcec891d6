import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { hostLease } from '../../dist/lease/stores/host/host.js';
import { run, runScript } from '../support/process.js';
import { ordinaryUser } from '../support/servers.js';
import { failureOf, held, read, recordsAfter, release, renew, storeOf, take } from '../support/stores.js';

let dir;
beforeEach(() => {
  dir = fs.mkdtempSync(join(tmpdir(), 'flakepool-host-'));
});
afterEach(() => {
  vi.restoreAllMocks();
  fs.rmSync(dir, { recursive: true, force: true });
});

const open = (namespace = 'n') => storeOf(hostLease({ dir }), { namespace });
const at = (file) => join(dir, 'ns-n', file);
const filesIn = (path) =>
  Object.fromEntries(fs.readdirSync(path).map((file) => [file, fs.readFileSync(join(path, file), 'utf8')]));

/** Runs `source` in another process, where `store` is the store under `dir`. */
const runWithStore = (source) =>
  runScript(`
    import fs from 'node:fs';
    import { HostStore } from './dist/lease/stores/host/store.js';
    const store = new HostStore({ dir: ${JSON.stringify(dir)}, scope: { namespace: 'n', family: 'family-a' } });
    ${source}`);

describe('format 1', () => {
  const files = {
    'namespace.json': '{"format":1,"layout":"family-a"}\n',
    '5.used': '',
    '5.v1.1800000000000.web-1_77_0a1b': '',
    '6.used': '',
    '6.v1.1700000000000.free': '',
  };

  test('is read, even from a copy that lost its hard links', async () => {
    fs.mkdirSync(join(dir, 'ns-%4fld%20one'));
    for (const [file, text] of Object.entries(files)) fs.writeFileSync(join(dir, 'ns-%4fld%20one', file), text);
    expect(await recordsAfter(open('Old one'), read('5', '6'))).toEqual([
      held('web-1_77_0a1b', 1_800_000_000_000),
      held(null, 1_700_000_000_000),
    ]);
  });

  test('is written', async () => {
    await open('Old one').send(take('web-1_77_0a1b', ['5', '6'], 1_800_000_000_000));
    await open('Old one').send(release('web-1_77_0a1b', ['6'], [1_700_000_000_000]));
    expect(fs.readdirSync(dir)).toEqual(['ns-%4fld%20one']);
    expect(filesIn(join(dir, 'ns-%4fld%20one'))).toEqual(files);
  });
});

test('odd namespaces stay inside the directory, and differ even where case is ignored', async () => {
  const names = ['..', '../x', '/', 'a', 'A', 'nul', 'a.', '/'.repeat(64), '😀'.repeat(16)];
  for (const namespace of names) await open(namespace).send(take('a', ['1'], 1));
  expect(fs.readdirSync(dir).filter((entry) => /^ns-[a-z0-9%]+$/.test(entry))).toHaveLength(names.length);
});

describe('damage is never taken for a free identity', () => {
  const renamed = (name) => () => fs.renameSync(at('1.v1.100.a'), at(name));
  const header = (text) => () => fs.writeFileSync(at('namespace.json'), text);

  test.each([
    ['a deleted record', () => fs.rmSync(at('1.v1.100.a')), /1\.\* is damaged.*has 0.*delete those files/],
    ['two records', () => fs.writeFileSync(at('1.v1.50.b'), ''), /damaged.*has 2/],
    ['an empty record', renamed('1.v1.'), /1\.v1\. cannot be read/],
    ['no owner', renamed('1.v1.100.'), /cannot be read/],
    ['a bound that is no number', renamed('1.v1.NaN.a'), /cannot be read/],
    ['a bound too large to be exact', renamed('1.v1.9007199254740993.a'), /cannot be read/],
    ['a later version of a record', renamed('1.v2.whatever'), /format version 2.*Upgrade/],
    ['an empty header', header(''), /namespace\.json is damaged.*delete the directory/],
    ['half a header', header('{"format":1,"la'), /damaged/],
    ['a header with nothing in it', header('null'), /lacks format or layout/],
    ['a header with an empty layout', header('{"format":1,"layout":""}'), /lacks format or layout/],
    ['no header', () => fs.rmSync(at('namespace.json')), /it is missing/],
    ['a later version of the header', header('{"format":2}'), /format version 2.*Upgrade/],
  ])('%s', async (_, damage, message) => {
    await open().send(take('a', ['1'], 100));
    damage();
    const before = filesIn(at(''));
    for (const request of [read('1'), take('b', ['1'], 5), renew('a', ['1'], 200)]) {
      const error = await failureOf(open().send(request));
      expect(error).toMatchObject({ code: 'ERR_LEASE_STORE', message: expect.stringMatching(message) });
      expect(error.message).toContain(dir);
    }
    expect(filesIn(at(''))).toEqual(before);
  });
});

describe("the maker of an identity's first record", () => {
  const dieAt = async (call) => {
    await open().send(take('a', [], 0));
    const { signal } = await runWithStore(`
      fs.${call} = () => process.kill(process.pid, 'SIGKILL');
      store.sendSync(${JSON.stringify(take('dead', ['1'], 100))});`);
    expect(signal).toBe('SIGKILL');
  };

  test.each(['linkSync', 'renameSync'])('may die before %s: the identity is free, once', async (call) => {
    await dieAt(call);
    expect(await recordsAfter(open(), read('1'))).toEqual([undefined]);
    expect(await recordsAfter(open(), take('a', ['1'], 200))).toEqual([held('a', 200)]);
    expect(await recordsAfter(open(), take('b', ['1'], 300))).toEqual([held('a', 200)]);
    // A seed left lying about must not pass for the record.
    fs.rmSync(at('1.v1.200.a'));
    await expect(open().send(read('1'))).rejects.toThrow('damaged');
  });

  test.each(['linkSync', 'renameSync'])('loses to a rival that comes while it is paused before %s', async (call) => {
    await open().send(take('a', [], 0));
    const original = fs[call];
    vi.spyOn(fs, call).mockImplementationOnce((...args) => {
      open().sendSync(take('rival', ['1'], 200));
      return original(...args);
    });
    expect(await recordsAfter(open(), take('slow', ['1'], 100))).toEqual([held('rival', 200)]);
    expect(fs.readdirSync(at('')).sort()).toEqual(['1.used', '1.v1.200.rival', 'namespace.json']);
  });
});

test('processes that count up one record by compare-and-set never win the same step', async () => {
  expect(await run(process.execPath, ['test/lease/host-race.js', '200'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('600 steps won, up to 600, 0 of them twice'),
  });
});

describe('a directory that cannot be used is named, with the ways out', () => {
  const unusable = (reason) =>
    new RegExp(`lease directory ${dir}.* cannot be used: .*${reason}.*FLAKEPOOL_STORE=host:DIR`);

  test.each([
    ['before its first use', false],
    ['with records in it', true],
  ])('read-only %s', async (_, used) => {
    if (used) await open().send(take('a', ['1'], 100));
    const paths = used ? [dir, at('')] : [dir];
    for (const path of paths) fs.chmodSync(path, 0o555);
    const { uid } = ordinaryUser();
    const { stdout } = await runWithStore(`
      ${uid === undefined ? '' : `process.setuid(${uid});`}
      for (const request of ${JSON.stringify([take('b', ['2'], 5), renew('a', ['1'], 200)])}) {
        await store.send(request).catch((error) => console.log(error.code, error.message));
      }`);
    for (const path of paths) fs.chmodSync(path, 0o755);
    const line = expect.stringMatching(new RegExp(`^ERR_LEASE_STORE The ${unusable('EACCES').source}`));
    expect(stdout.trim().split('\n')).toEqual([line, line]);
  });

  test('a file in its place', async () => {
    fs.rmdirSync(dir);
    fs.writeFileSync(dir, '');
    await expect(open().send(read('1'))).rejects.toThrow(unusable('ENOTDIR'));
  });

  // Filling a real disk takes the right to mount one, so each call that can need space fails in turn instead.
  test.each(['mkdirSync', 'writeFileSync', 'openSync', 'linkSync', 'renameSync', 'fsyncSync'])(
    'full at %s, and usable again once there is space',
    (call) => {
      const original = fs[call];
      let failures = 0;
      for (let failing = 1; failing === failures + 1; failing++) {
        const store = open(`n${failing}`);
        let calls = 0;
        const spy = vi.spyOn(fs, call).mockImplementation((...args) => {
          if (++calls !== failing) return original(...args);
          failures++;
          throw Object.assign(new Error('ENOSPC: no space left on device'), { code: 'ENOSPC' });
        });
        let error;
        try {
          store.sendSync(take('a', ['1'], 100));
        } catch (caught) {
          error = caught;
        }
        spy.mockRestore();
        if (failing === failures) expect(error?.message, `call ${failing}`).toMatch(unusable('ENOSPC'));
        expect(store.sendSync(take('a', ['1'], 100)).records).toEqual([held('a', 100)]);
      }
      expect(failures).toBeGreaterThan(0);
      expect(fs.readdirSync(dir).filter((entry) => !entry.startsWith('ns-'))).toEqual([]);
    },
  );
});
