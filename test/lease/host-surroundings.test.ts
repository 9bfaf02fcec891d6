import fs from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { layouts } from '../../dist/index.js';
import { hostLease } from '../../dist/lease/stores/host/host.js';
import { allocatePool, Control } from '../../dist/pool/memory/control.js';
import { planPool } from '../../dist/pool/options.js';
import { RemoteDispatcher } from '../../dist/pool/reader/dispatcher-link.js';
import { root, run } from '../support/process.js';
import { firstIdentities, held, read, recordsAfter, release, renew, storeOf, take } from '../support/stores.js';

let dir;
beforeEach(() => {
  dir = fs.mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'host-'));
});
afterEach(() => vi.restoreAllMocks());

const open = (namespace = 'n') => storeOf(hostLease({ dir }), { namespace });
const files = () => fs.readdirSync(join(dir, 'ns-n')).sort();
const failure = (code) => Object.assign(new Error(code), { code });

describe('a cleaner that deletes by modification time', () => {
  const paths = () => files().map((file) => join(dir, 'ns-n', file));
  const age = () => paths().map((path) => fs.utimesSync(path, 1e9, 1e9));
  const deleteOlderThan = (ms) => paths().map((path) => fs.statSync(path).mtimeMs < ms && fs.rmSync(path));
  const clean = () => deleteOlderThan(Date.now() - 7 * 86_400_000);

  test.each([
    ['as they were made', () => {}],
    [
      'in a copy without hard links',
      () => {
        fs.rmSync(join(dir, 'ns-n/1.used'));
        fs.writeFileSync(join(dir, 'ns-n/1.used'), '');
      },
    ],
  ])('finds the files of a running lease fresh, %s', async (_, change) => {
    const holder = open();
    await holder.send(take('a', ['1'], 100));
    await open().send(take('gone', ['2'], 100));
    change();
    age();
    await holder.send(renew('a', ['1'], 200));
    clean();
    expect(files()).toEqual(['1.used', '1.v1.200.a', 'namespace.json']);
    expect(await recordsAfter(open(), take('b', ['1', '2'], 300))).toEqual([held('a', 200), held('b', 300)]);
  });

  test('leaves a reservation alone for years, though pools have run beside it', async () => {
    const [store, forEver] = [open(), 253_402_300_799_999];
    await store.send(take('renewed', ['1'], 100));
    await store.send(renew('renewed', ['1'], forEver));
    await store.send(take('taken', ['2'], forEver));
    await store.send(take('pool', ['3'], 100));
    deleteOlderThan(Date.now() + 20 * 365 * 86_400_000);
    expect(await recordsAfter(open(), read('1', '2', '3'))).toEqual([
      held('renewed', forEver),
      held('taken', forEver),
      undefined,
    ]);
  });

  test('leaves a reservation alone, though a holder that froze in the middle of a renewal wakes after it', async () => {
    const [holder, reserver, forEver] = [open(), open(), 253_402_300_799_999];
    await holder.send(take('pool', ['1'], 100));
    const { utimesSync } = fs;
    vi.spyOn(fs, 'utimesSync').mockImplementationOnce((...args) => {
      utimesSync(...args);
      reserver.sendSync(take('reserved', ['1'], 300, [held('pool', 100)]));
      reserver.sendSync(renew('reserved', ['1'], forEver));
    });
    expect(await recordsAfter(holder, renew('pool', ['1'], 200))).toEqual([held('reserved', forEver)]);
    deleteOlderThan(Date.now() + 20 * 365 * 86_400_000);
    expect(await recordsAfter(open(), read('1'))).toEqual([held('reserved', forEver)]);
  });

  test('may empty an idle namespace, which the next pool then uses', async () => {
    await open().send(take('a', ['1'], 100));
    age();
    clean();
    expect(await recordsAfter(open(), read('1'))).toEqual([undefined]);
    expect(files()).toEqual([]);
    expect(await recordsAfter(open(), take('b', ['1'], 300))).toEqual([held('b', 300)]);
    expect(files()).toEqual(['1.used', '1.v1.300.b', 'namespace.json']);
  });

  test('may take the header and the mark from beside a record, and its holder puts them back', async () => {
    const holder = open();
    await holder.send(take('a', ['1'], 100));
    for (const file of ['1.used', 'namespace.json']) fs.rmSync(join(dir, 'ns-n', file));
    expect(await holder.send(renew('a', ['1'], 200))).toEqual({ before: [held('a', 100)], records: [held('a', 200)] });
    expect(files()).toEqual(['1.used', '1.v1.200.a', 'namespace.json']);
    expect(fs.readdirSync(dir)).toEqual(['ns-n']);
  });

  test('may take the header of a namespace that is named after its layout, and a newcomer puts it back', async () => {
    await open('family-a').send(take('a', ['1'], 100));
    fs.rmSync(join(dir, 'ns-family-a/namespace.json'));
    expect(await recordsAfter(open('family-a'), take('b', ['1', '2'], 300))).toEqual([held('a', 100), held('b', 300)]);
    expect(fs.readFileSync(join(dir, 'ns-family-a/namespace.json'), 'utf8')).toBe('{"format":1,"layout":"family-a"}\n');
  });
});

describe('a lost write', () => {
  const losses = [
    ['a deleted directory', () => fs.rmSync(dir, { recursive: true }), undefined],
    ['an older copy', () => fs.renameSync(join(dir, 'ns-n/1.v1.100.a'), join(dir, 'ns-n/1.v1.50.a')), held('a', 50)],
  ];

  test.each(losses)('from %s shows in the renewal, which writes the record back', async (_, lose, before) => {
    const holder = open();
    await holder.send(take('a', ['1'], 100));
    lose();
    expect(await holder.send(renew('a', ['1'], 200))).toEqual({ before: [before], records: [held('a', 200)] });
  });

  test.each(losses.flatMap((loss) => [true, false].map((blocking) => [...loss, blocking])))(
    "from %s is left by another thread's renewal for the holder to meet",
    async (_, lose, before, blocking) => {
      const [holder, time] = [open(), { nowMs: 0 }];
      const { settings } = planPool('createPool', { workerIds: hostLease({ ttlMs: 100 }), layout: layouts.unix });
      const control = new Control(allocatePool(settings), { wallMs: () => time.nowMs, monotonicMs: () => time.nowMs });
      const remote = new RemoteDispatcher(control, holder.address);
      async function boundAfterCallAt(nowMs) {
        time.nowMs = nowMs;
        await (blocking ? remote.tendLease(true) : remote.overdueRenewal());
        return control.grant.boundMs();
      }
      await holder.send(take('a', ['1'], 40));
      control.grant.open({ owner: 'a', workerIds: [1], firstTick: 0, boundMs: 40 });
      expect(await boundAfterCallAt(0)).toBe(100);
      lose();
      expect(await boundAfterCallAt(90)).toBe(100);
      expect((await holder.send(renew('a', ['1'], 200))).before).toEqual([before]);
    },
  );
});

test('a read and a release make no directory', async () => {
  fs.rmdirSync(dir);
  expect(await recordsAfter(open(), read('1'))).toEqual([undefined]);
  expect(await recordsAfter(open(), release('a', ['1'], [5]))).toEqual([undefined]);
  expect(fs.existsSync(dir)).toBe(false);
});

describe('flushing', () => {
  function failFlushes(code) {
    vi.spyOn(fs, 'fsyncSync').mockImplementation(() => {
      throw failure(code);
    });
    vi.spyOn(fs, 'fsync').mockImplementation((_, done) => done(failure(code)));
  }

  test.each(['EINVAL', 'ENOTSUP', 'EBADF'])('is done without where the file system answers %s', async (code) => {
    failFlushes(code);
    expect(await recordsAfter(open(), take('a', ['1'], 100))).toEqual([held('a', 100)]);
    expect(open().sendSync(renew('a', ['1'], 200)).records).toEqual([held('a', 200)]);
  });

  test('that fails on a disk that offers it acknowledges nothing', async () => {
    await open().send(take('a', ['1'], 100));
    failFlushes('EIO');
    await expect(open().send(renew('a', ['1'], 200))).rejects.toThrow(/cannot be used: EIO/);
    expect(() => open().sendSync(renew('a', ['1'], 300))).toThrow(/cannot be used: EIO/);
  });
});

describe("under Node's permission model", () => {
  const flag = process.allowedNodeEnvironmentFlags.has('--permission') ? '--permission' : '--experimental-permission';
  const script = `
    import { createPool, hostLease } from 'flakepool';
    const pool = await createPool({ workerIds: hostLease({ dir: process.argv[1], ttlMs: 300 }), onWarning() {} });
    const { leaseEndsAt } = pool.stats();
    while (pool.stats().leaseEndsAt === leaseEndsAt) await new Promise((resolve) => setTimeout(resolve, 10));
    console.log(new Set(await pool.take(1000)).size);
    await pool.close();`;
  function runAllowing(...grants) {
    const code = [root, fs.realpathSync(join(root, 'node_modules'))].map((path) => `--allow-fs-read=${path}`);
    return run(process.execPath, [
      flag,
      '--allow-worker',
      ...code,
      ...grants,
      '--input-type=module',
      '-e',
      script,
      dir,
    ]);
  }

  test('a directory that is not allowed is refused with the flags, and with them the lease is taken and renewed', async () => {
    expect((await runAllowing()).stderr).toContain(`--allow-fs-read and --allow-fs-write for ${dir},`);
    const { stdout, stderr } = await runAllowing(`--allow-fs-read=${dir}`, `--allow-fs-write=${dir}`);
    expect(stdout, stderr).toBe('1000\n');
  });
});

test('a process with no file descriptor left is told so, and serves again once it has some', async () => {
  const script = `
    import fs from 'node:fs';
    import { createPool, hostLease } from 'flakepool';
    let onWarning;
    const warned = new Promise((resolve) => {
      onWarning = ({ message }) => message.includes('EMFILE') && resolve(message);
    });
    const pool = await createPool({ workerIds: hostLease({ ttlMs: 300 }), onWarning });
    const [alive, descriptors] = [setInterval(() => {}, 1000), []];
    try { for (;;) descriptors.push(fs.openSync('/dev/null', 'r')); } catch {}
    const message = await warned;
    for (const descriptor of descriptors) fs.closeSync(descriptor);
    console.log(message, (await pool.take(5)).length);
    clearInterval(alive);`;
  const limited = ['-c', 'ulimit -n 200 && exec "$@"', 'sh', process.execPath, '--input-type=module', '-e', script];
  const { stdout, stderr } = await run('sh', limited);
  expect(stdout, stderr).toMatch(/used up its file descriptors.*ulimit -n.* 5\n$/);
  expect(stdout).not.toContain('is up');
});

describe('a renewal', () => {
  test('of its own records lists no directory', async () => {
    const holder = open();
    await holder.send(take('a', ['1', '2'], 100));
    const listing = vi.spyOn(fs, 'readdirSync');
    expect(await recordsAfter(holder, renew('a', ['1', '2'], 200))).toEqual([held('a', 200), held('a', 200)]);
    expect(listing).not.toHaveBeenCalled();
  });

  test('after a lapse looks again, and so finds a second record', async () => {
    const holder = open();
    await holder.send(take('a', ['1'], 100));
    fs.writeFileSync(join(dir, 'ns-n/1.v1.900.b'), '');
    await expect(holder.send(renew('a', ['1'], 200, null))).rejects.toThrow(/damaged.*has 2/);
  });

  /** On a scripted clock where a rename takes 50 µs, gives how long each stretch of a renewal of 1,024 records is. */
  async function stretchesMs(otherWorkMs) {
    const identities = firstIdentities(1024);
    const holder = open();
    await holder.send(take('a', identities, 100));
    let nowMs = 0;
    const stretches = [0];
    const { renameSync } = fs;
    vi.spyOn(process, 'uptime').mockImplementation(() => nowMs / 1000);
    vi.spyOn(fs, 'renameSync').mockImplementation((from, to) => {
      nowMs += 0.05;
      stretches[0] += 0.05;
      renameSync(from, to);
    });
    let turn = setImmediate(function otherWork() {
      nowMs += otherWorkMs;
      stretches.unshift(0);
      turn = setImmediate(otherWork);
    });
    const records = await recordsAfter(holder, renew('a', identities, 200)).finally(() => clearImmediate(turn));
    expect(records).toEqual(identities.map(() => held('a', 200)));
    return stretches.filter(Boolean);
  }

  test('of many records lets the event loop run every few milliseconds', async () => {
    expect(Math.max(...(await stretchesMs(0)))).toBeLessThan(2.5);
  });

  test('of many records needs few turns of an event loop that other work holds for long', async () => {
    expect((await stretchesMs(200)).length).toBeLessThan(6);
  });
});
