import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterEach, describe, expect, test } from 'vitest';
import { kubernetesLease } from '../../dist/index.js';
import { blocksIn, textOf } from '../docs/pages.js';
import { manifest } from '../support/kubernetes.js';
import { runCli } from '../support/process.js';
import { failureOf, ownerUntil, printed, read, storeOf } from '../support/stores.js';

const own = ownerUntil(afterEach);
const open = (api) => storeOf(kubernetesLease({ api }));

describe('api', () => {
  const api = { url: 'https://127.0.0.1:1', namespace: 'ids' };
  test.each([
    ['hunter2', /not a string/],
    [{ ...api, url: 'https://app:hunter2@127.0.0.1:1' }, /no user or query/],
    [{ ...api, url: 'https://127.0.0.1:1/?hunter2' }, /no user or query/],
    [{ ...api, url: 'http://cluster.invalid' }, /only for loopback/],
    [{ ...api, token: 'Bearer hunter2' }, /without "Bearer"/],
    [{ ...api, token: '' }, /one word/],
    [{ ...api, ca: '/etc/hunter2.crt' }, /not its path/],
    [{ ...api, namespace: '../hunter2' }, /must name a Kubernetes namespace/],
    [{ url: api.url }, /must name a Kubernetes namespace/],
    [{ ...api, server: '' }, /no option "server"/],
  ])('%j is refused, and not shown', async (api, message) => {
    const error = await failureOf((async () => kubernetesLease({ api }))());
    expect(error).toMatchObject({ code: 'ERR_INVALID_OPTION', message: expect.stringMatching(message) });
    expect(printed(error)).not.toContain('hunter2');
  });

  test('outside a pod, the command line says what is missing', async () => {
    const env = { KUBERNETES_SERVICE_HOST: '' };
    const { code, stderr } = await runCli(['generate', '-n', '1', '--store', 'kubernetes:'], { env });
    expect(stderr).toMatch(/needs a pod/);
    expect(code).not.toBe(0);
  });

  test.each([
    [200, () => '<html>', /not a LeaseList \(HTTP 200\)/],
    [302, () => '', /HTTP 302/],
    [500, (header) => JSON.stringify({ kind: 'Status', message: `bad ${header}` }), /bad Bearer …/],
  ])("a proxy's answer %i is a failure that holds no token", async (status, bodyFor, message) => {
    const proxy = createServer(({ headers }, response) =>
      response.writeHead(status).end(bodyFor(headers.authorization)),
    );
    await once(own(proxy.listen(0, '127.0.0.1')), 'listening');
    const error = await failureOf(
      open({ ...api, url: `http://127.0.0.1:${proxy.address().port}`, token: 'hunter2' }).send(read('1')),
    );
    expect(error.message).toMatch(message);
    expect(printed(error)).not.toContain('hunter2');
  });

  test('a server that is slow to finish its responses still gives its time', async () => {
    const slow = createServer((_, response) => {
      response.flushHeaders();
      setTimeout(() => response.end('{"kind":"LeaseList","items":[]}'), 1100);
    });
    await once(own(slow.listen(0, '127.0.0.1')), 'listening');
    const beforeMs = Date.now();
    const { storeTimeMs } = await open({ ...api, url: `http://127.0.0.1:${slow.address().port}` }).send(read());
    expect(storeTimeMs).toBeGreaterThan(beforeMs);
  });
});

test("the manual's Role is the manifest's", () => {
  expect(manifest).toContain(blocksIn(textOf('docs/stores.md')).find(({ language }) => language === 'yaml').code);
});
