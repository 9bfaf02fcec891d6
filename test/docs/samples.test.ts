// The samples of the manual that need no server and nothing from extras/, and its links.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { root } from '../support/process.js';
import { anchorsIn, blocksIn, linksIn, pages, textOf } from './pages.js';
import { expectSampleHolds, runSample, samples } from './samples.js';

test('a false claim, and one that is never reached, are noticed', async () => {
  const code = "const sum = 1 + 1; // => 3\n[sum, 'a']; // => [ 2, 'a' ]\nif (!sum) {\n  sum; // => 2\n}\n";
  expect(await runSample({ language: 'js', code, line: 1 })).toMatchObject({
    claimed: ['2: 3', "3: [ 2, 'a' ]", '5: 2'],
    found: ['2: 2', "3: [ 2, 'a' ]"],
  });
  expect(samples.length).toBeGreaterThan(0);
});

describe.concurrent('the sample at', () => {
  for (const sample of samples.filter(({ isSlow }) => !isSlow)) {
    test(`${sample.page}:${sample.line}`, () => expectSampleHolds(sample));
  }
});

test.each(pages)('%s names no block so that it escapes being run', (page) => {
  const escapes = blocksIn(textOf(page)).filter(({ language }) => ['javascript', 'mjs', 'node'].includes(language));
  // Those of this page are no programs for Node. test/package/bundlers.js and test/sequence/workerd.slow.test.ts use them.
  expect(escapes.filter(({ code }) => page !== 'docs/bundlers.md' || !/^export /m.test(code))).toEqual([]);
});

test.each(pages)('the links of %s lead somewhere', (page) => {
  const broken = linksIn(textOf(page)).filter((link) => {
    if (/^[a-z]+:/.test(link)) return false;
    const [path, anchor] = link.split('#').map(decodeURIComponent);
    const target = path ? join(dirname(page), path) : page;
    if (!existsSync(join(root, target))) return true;
    return anchor !== undefined && target.endsWith('.md') && !anchorsIn(textOf(target)).includes(anchor);
  });
  expect(broken).toEqual([]);
});
