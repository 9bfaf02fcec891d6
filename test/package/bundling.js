// What the quick and the slow checks of bundlers share.
import assert from 'node:assert/strict';
import { codeUnder } from '../docs/pages.js';

export const settingsFor = (heading) => codeUnder('docs/bundlers.md', heading);

/** The JSON that a run of consumer/surge.cjs printed, and it printed nothing else. */
export function resultOf({ code, stdout, stderr }) {
  assert.deepEqual({ code, stderr }, { code: 0, stderr: '' });
  return JSON.parse(stdout);
}

export function assertThreadsServed({ prefetched, ...rest }) {
  assert.deepEqual(rest, { outOfOrder: 0, warnings: [] });
  assert.ok(prefetched > 0, 'No ID came through a ring.');
}

export function assertWarnedOnce({ warnings, ...rest }) {
  assert.deepEqual(rest, { outOfOrder: 0, prefetched: 0 });
  assert.equal(warnings.length, 1, warnings.join('\n'));
  assert.match(warnings[0], /^ERR_THREAD_START: .*docs\/bundlers\.md/);
}
