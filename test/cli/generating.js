// What the tests of generate share.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { createPool, hostLease } from '../../dist/index.js';
import { runCli } from '../support/process.js';
import { folderWith } from './files.js';

export const generate = (args, options) => runCli(['generate', ...args.split(' ')], options);
export const linesOf = (text) => text.split('\n').slice(0, -1);

/** A lease that was not released would hold these worker IDs for seconds, far longer than this pool waits. */
export async function expectReleased(among) {
  const pool = await createPool({
    workerIds: hostLease({ count: 1, among, ttlMs: 1000 }),
    maxBorrowMs: 1,
    clockToleranceMs: 0,
  });
  await pool.close();
}

export function withOldFile() {
  const cwd = folderWith({ 'ids.txt': 'old\n' });
  const path = join(cwd, 'ids.txt');
  const contents = () => fs.readdirSync(cwd).map((name) => [name, fs.readFileSync(join(cwd, name), 'utf8')]);
  return { cwd, path, contents };
}
