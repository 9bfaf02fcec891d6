import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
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

export const hasChromium = Boolean(executablePath);

/** Opens an empty page that can import the package's entries by name, with no bundler. `headers` go on every answer. */
export async function openPage(headers = {}) {
  const { exports } = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));
  const imports = {
    'flakepool/layout': exports['./layout'].default,
    'flakepool/generator': exports['./generator'].default,
  };
  const html = `<!doctype html><script type="importmap">${JSON.stringify({ imports })}</script>`;
  const server = createServer(async ({ url }, response) => {
    const script = /^\/dist\/[\w/-]+\.js$/.test(url);
    response.writeHead(200, { ...headers, 'content-type': script ? 'text/javascript' : 'text/html' });
    response.end(script ? await readFile(join(root, url)) : html);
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

  return {
    /** Gives what an async function's body returns. */
    async evaluate(body) {
      const result = await page.evaluate(`(async () => { ${body} })()`);
      expect(problems).toEqual([]);
      return result;
    },
  };
}
