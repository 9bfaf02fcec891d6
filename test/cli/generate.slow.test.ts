// generate beside a shell, a terminal and a server.
import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { cliPath, run, start } from '../support/process.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { folderWith } from './files.js';
import { expectReleased, generate, linesOf, withOldFile } from './generating.js';

const linux = process.platform === 'linux';
const command = `"${process.execPath}" "${cliPath}" generate`;
const shell = (script, options?) => run('bash', ['-o', 'pipefail', '-c', script], options);

describe.skipIf(!linux)('when the output ends early', () => {
  test('into head, it stops quietly and releases the lease', async () => {
    const { code, stdout, stderr } = await shell(`${command} -n 1e12 --worker-ids 20 | head -2`);
    expect([code, linesOf(stdout).length, stderr]).toEqual([0, 2, '']);
    await expectReleased('20');
  });

  test.each(['> /dev/full', '-o /dev/full'])('%s says that the disk is full', async (output) => {
    const result = await shell(`${command} -n 1e6 ${output}`);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/^flakepool: .*no space left.*\n$/) });
  });

  test('a last write that fits only in part is a failure', async () => {
    const result = await shell(`ulimit -f 100; ${command} -n 10000 > ids.txt`, { cwd: folderWith() });
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('file too large') });
  });
});

describe.skipIf(!linux)('-o', () => {
  test.each([
    ['a failed write', `ulimit -f 100; ${command} -n 1e6 -o ids.txt`, 1],
    ['wrong usage', `${command} -n 1 --threads 99 -o ids.txt`, 2],
    ['a missing directory', `${command} -n 1 -o missing/ids.txt`, 1],
  ])('changes nothing after %s', async (_, script, code) => {
    const { cwd, contents } = withOldFile();
    expect(await shell(script, { cwd })).toMatchObject({ code, stderr: expect.stringMatching(/^flakepool: .*\n$/) });
    expect(contents()).toEqual([['ids.txt', 'old\n']]);
  });

  test('writes into a FIFO, which stays one', async () => {
    const fifo = join(folderWith(), 'ids');
    execFileSync('mkfifo', [fifo]);
    const [{ code }, { stdout }] = await Promise.all([generate(`-n 1e5 -o ${fifo}`), run('cat', [fifo])]);
    expect([code, linesOf(stdout).length, fs.statSync(fifo).isFIFO()]).toEqual([0, 1e5, true]);
  });

  test.each(['/dev/stdout >>', '/dev/fd/3 3>>'])('adds to what the shell opened: %s', async (redirection) => {
    const { cwd, contents } = withOldFile();
    await shell(`${command} -n 1 -o ${redirection} ids.txt`, { cwd });
    expect(contents()).toEqual([['ids.txt', expect.stringMatching(/^old\n\d+\n$/)]]);
  });
});

describe.skipIf(!hasPostgres)('with a network store', () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server?.cleanup());

  test('hosts that share no directory repeat no ID', async () => {
    const results = await Promise.all([
      generate(`-n 1e6 --worker-ids 0-1 --store ${server.url}`, { env: { FLAKEPOOL_STATE_DIR: '/dev/null' } }),
      generate('-n 1e6 --worker-ids 0-1', { env: { FLAKEPOOL_STATE_DIR: '/dev/null', FLAKEPOOL_STORE: server.url } }),
    ]);
    expect(results.map(({ code }) => code)).toEqual([0, 0]);
    const [earlier, later] = results.map(({ stdout }) => stdout).sort();
    expect(BigInt(earlier.slice(-20))).toBeLessThan(BigInt(later.slice(0, 20)));
  });

  test('Ctrl-C ends it and removes the partial file, though the store is silent', async () => {
    const cwd = folderWith();
    const args = [cliPath, 'generate', '-n', '1e9', '--layout', 'safeInteger', '-o', 'ids', '--store', server.url];
    const { child, done } = start(process.execPath, args, { cwd });
    await vi.waitFor(() => expect(fs.statSync(join(cwd, fs.readdirSync(cwd)[0])).size).toBeGreaterThan(0), 30_000);
    server.pause();
    onTestFinished(() => server.resume());
    child.kill('SIGINT');
    expect([(await done).signal, fs.readdirSync(cwd)]).toEqual(['SIGINT', []]);
  });
});

// util-linux's `script` gives a command a real terminal.
describe.skipIf(!linux || spawnSync('script', ['--version']).status !== 0)('on a terminal', () => {
  const onTerminal = (args) => run('script', ['-qec', `${command} ${args}`, '/dev/null']);

  test('it names its store and worker IDs, and shows progress', async () => {
    // At 384 IDs a millisecond, this takes a second.
    const { code, stdout } = await onTerminal(
      '-n 384000 --layout safeInteger --worker-ids 0-1,5 --namespace tty > /dev/null',
    );
    expect(code).toBe(0);
    expect(stdout).toContain(`worker IDs 0-1,5, leased from the lease directory ${process.env.FLAKEPOOL_STATE_DIR}`);
    expect(stdout).toMatch(/[\d,]+ IDs \(\d+%\), [\d,]+\/s, [\d.]+ s left/);
    expect(stdout).toMatch(/384,000 IDs in .*\r\n$/);
  });

  test('a pipe gets no progress', async () => {
    const { stdout } = await onTerminal('-n 384000 --layout safeInteger --lease-count 3 | wc -l');
    expect(stdout).toMatch(/^[^\n]*worker IDs [^\n]*\n384000\r\n$/);
  });

  test('IDs come with no progress among them, and binary is refused', async () => {
    expect((await onTerminal('-n 2')).stdout).toMatch(/^[^\n]*worker IDs [^\n]*\n\d+\r\n\d+\r\n$/);
    expect(await onTerminal('-n 2 --format uint64le')).toMatchObject({
      code: 2,
      stdout: expect.stringContaining('binary'),
    });
  });
});
