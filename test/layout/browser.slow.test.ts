import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { root } from '../support/process.js';

const executablePath =
  process.env.CHROMIUM_PATH ??
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((dir) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(dir, name)))
    .find(existsSync);

if (!executablePath) {
  process.stderr.write('Skipping the browser test: no Chromium on PATH. Install one, or set CHROMIUM_PATH.\n');
}

const pageWith = (entry) => `<!doctype html>
<script type="importmap">{ "imports": { "flakepool/layout": "${entry}" } }</script>
<script type="module">
  import { defineLayout, FlakepoolError, formatId, layouts, parseId } from 'flakepool/layout';
  const id = 175928847299117063n;
  const layout = defineLayout({ epoch: '2024-01-01T00:00:00Z', bits: { timestamp: 41, region: 10, sequence: 12 } });
  const results = [layouts.discord.decode(parseId(formatId(id, 'base62'), 'base62'))];
  results.push(formatId(layout.minIdAt('2024-01-01T00:00:00.001Z')));
  try {
    layout.decode(Number(id));
  } catch (error) {
    results.push(error instanceof FlakepoolError && error.code);
  }
  document.body.textContent = JSON.stringify(results);
</script>
<body>not run</body>`;

test.skipIf(!executablePath)('flakepool/layout runs in Chromium, with no bundler', async () => {
  const { exports } = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));
  const server = createServer(async ({ url }, response) => {
    const script = /^\/dist\/[\w/-]+\.js$/.test(url);
    response.setHeader('content-type', script ? 'text/javascript' : 'text/html');
    response.end(script ? await readFile(join(root, url)) : pageWith(exports['./layout'].default));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());

  const { chromium } = await import('playwright-core');
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const problems = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('requestfailed', (request) => problems.push(request.url()));
  await page.goto(`http://127.0.0.1:${server.address().port}/`);

  expect(problems).toEqual([]);
  expect(JSON.parse(await page.textContent('body'))).toEqual([
    { timestamp: 1462015105796, worker: 1, process: 0, sequence: 7 },
    '4194304',
    'ERR_INVALID_ID',
  ]);
});
