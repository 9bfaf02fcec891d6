// What the quick and the slow checks of bundlers share.
import assert from 'node:assert/strict';
import { blocksIn, textOf } from '../docs/pages.js';

/** The code under a heading of the manual's page. */
export function settingsFor(heading) {
  const page = textOf('docs/bundlers.md');
  assert.ok(page.includes(`\n## ${heading}\n`), `The page has no heading "${heading}".`);
  return blocksIn(page.slice(page.indexOf(`\n## ${heading}\n`)))[0].code;
}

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
