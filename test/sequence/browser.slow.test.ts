import { expect, test } from 'vitest';
import { hasChromium, openPage } from '../layout/chromium.js';
import { exercise, exercised } from './away-from-node.js';

// Only an isolated page has SharedArrayBuffer, and only its workers may block.
const isolation = { 'cross-origin-opener-policy': 'same-origin', 'cross-origin-embedder-policy': 'require-corp' };

test.skipIf(!hasChromium).each([
  ['an ordinary page', {}, 'undefined', 'ERR_SEQUENCE_EXHAUSTED'],
  ['an isolated page', isolation, 'function', 'none'],
])('the generator mints in Chromium, in %s and its worker', async (_page, headers, sharedMemory, refusalInWorker) => {
  const page = await openPage(headers);
  expect(await page.evaluate('return typeof SharedArrayBuffer')).toBe(sharedMemory);
  for (const start of ['zero', 'random']) {
    const result = await page.evaluate(`return (${exercise})(await import('flakepool/generator'), '${start}')`);
    expect(result).toEqual(exercised('ERR_SEQUENCE_EXHAUSTED'));
  }

  const inWorker = `import(location.origin + '/dist/bundle/generator.js').then(${exercise}).catch(String).then(postMessage)`;
  const result = await page.evaluate(`
    const worker = new Worker(URL.createObjectURL(new Blob([${JSON.stringify(inWorker)}], { type: 'text/javascript' })));
    return new Promise((resolve) => worker.addEventListener('message', ({ data }) => resolve(data)));`);
  expect(result).toEqual(exercised(refusalInWorker));
});
