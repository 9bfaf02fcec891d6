import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { layouts } from '../../dist/index.js';
import { runCli } from '../support/process.js';
import { lastRequestFor, requestFor, startService } from './service.js';

const service = await startService(['--worker-ids', '4-5']);
afterAll(() => service.stop());

describe('/ids', () => {
  test('gives one ID by default, as a string that no cache may keep, on loopback', async () => {
    const response = await service.get('/ids');
    expect(service.url).toMatch(/^http:\/\/127\.0\.0\.1:[1-9]/);
    expect(response.status).toBe(200);
    expect(response.headers.get('cache-control')).toBe('no-store');
    expect(response.headers.get('content-type')).toMatch(/^application\/json/);
    expect(await response.json()).toEqual({ ids: [expect.stringMatching(/^\d{19}$/)] });
  });

  test.each([2, 64, 65, 2047, 2048, 2049, 4096, 100_000])(
    'gives %i increasing IDs of its worker IDs',
    async (count) => {
      const ids = await service.ids(count);
      expect(ids.length).toBe(count);
      expect(ids.every((id, index) => index === 0 || id > ids[index - 1])).toBe(true);
      expect(ids.every((id) => [4, 5].includes(layouts.snowflake.decode(id).worker))).toBe(true);
    },
  );

  test('in slow traffic, gives fresh IDs that are spread over id % 16', async () => {
    const remainders = new Set();
    const agesMs = [];
    for (let request = 0; request < 24; request++) {
      await sleep(100);
      const askedMs = Date.now();
      const [id] = await service.ids(1);
      agesMs.push(askedMs - layouts.snowflake.decode(id).timestamp);
      remainders.add(id % 16n);
    }
    // The limit stretches whenever a busy machine keeps the threads from running.
    expect(agesMs.filter((ageMs) => ageMs > 101).length).toBeLessThanOrEqual(4);
    // Chance gives 5 or fewer once in 300 million runs.
    expect(remainders.size).toBeGreaterThan(5);
  });

  test('HEAD mints nothing', async () => {
    const before = await service.issued();
    const response = await service.get('/ids?count=500', { method: 'HEAD' });
    expect([response.status, response.headers.get('cache-control')]).toEqual([200, 'no-store']);
    expect(await service.issued()).toBe(before);
  });

  test('answers pipelined requests in order, even after the client has shut its sending side', async () => {
    const client = await service.send(requestFor('/ids?count=5000') + requestFor('/ids').repeat(63));
    client.socket.end();
    const ids = (await client.readAll()).match(/\d{19}/g);
    expect(ids.length).toBe(5063);
    expect(ids).toEqual([...new Set(ids)].sort());
  });
});

test.each([
  ...['0', '-1', '1e9', '1e3', 'abc', '', '1.5', '0x10', '+1', '100001', '9'.repeat(400)].map((count) => [
    `/ids?count=${count}`,
    'ERR_INVALID_OPTION',
    'from 1 to 100000',
  ]),
  ['/ids?count=1&count=2', 'ERR_INVALID_OPTION', 'twice'],
  ['/ids?count=100001', 'ERR_INVALID_OPTION', 'add a format, such as format=decimal'],
  ['/ids?count=100000001&format=hex', 'ERR_INVALID_OPTION', 'from 1 to 100000000'],
  ['/ids?format=csv', 'ERR_INVALID_OPTION', 'decimal, hex, base32, base62, uint64le, uint64be, runs, not "csv"'],
  ['/ids?format=', 'ERR_INVALID_OPTION', 'format must be'],
  ['/ids?format=hex&format=hex', 'ERR_INVALID_OPTION', 'format is given twice'],
  ['/ids?cuont=5', 'ERR_INVALID_OPTION', '"cuont"'],
  ['/ids?count=100000001&format=runs', 'ERR_INVALID_OPTION', 'from 1 to 100000000'],
  ['/ids?count=%zz', 'ERR_INVALID_OPTION', 'malformed'],
  ['/decode/%E0%A4%A', 'ERR_INVALID_OPTION', 'malformed'],
  ['/%', 'ERR_INVALID_OPTION', 'malformed'],
  ['*', 'ERR_INVALID_OPTION', 'malformed'],
  ['ids', 'ERR_INVALID_OPTION', 'cannot be read'],
  ['/a b', 'ERR_INVALID_OPTION', 'cannot be read'],
  ['/decode/abc', 'ERR_INVALID_ID', '"abc"'],
  ['/decode/', 'ERR_INVALID_ID', 'empty'],
  ['/decode/-1', 'ERR_INVALID_ID', 'negative'],
  ['/decode/%C3%A9', 'ERR_INVALID_ID', 'é'],
  ['/decode/9223372036854775808', 'ERR_INVALID_ID', 'wider'],
])('bad request %# gets 400', async (target, code, words) => {
  const [head, body] = (await (await service.send(lastRequestFor(target))).readAll()).split('\r\n\r\n');
  expect(head).toMatch(/^HTTP\/1.1 400 /);
  expect(head).toContain(`Content-Length: ${Buffer.byteLength(body)}`);
  expect(JSON.parse(body)).toEqual({ code, message: expect.stringContaining(words) });
});

test('headers that are too long get 431', async () => {
  expect((await service.get('/ids', { headers: { padding: 'x'.repeat(20_000) } })).status).toBe(431);
});

test('a whole URL is taken for its path', async () => {
  const client = await service.send(lastRequestFor(`${service.url}/ids?count=2`));
  expect(await client.readAll()).toMatch(/\{"ids":\["\d+","\d+"\]\}$/);
});

test.each(['/', '/id', '/ids/', '//ids', '/decode', '/constructor'])('%s gets 404', async (path) => {
  const response = await service.get(path);
  expect([response.status, (await response.json()).code]).toEqual([404, 'ERR_NOT_FOUND']);
});

test.each(['POST', 'PUT', 'DELETE', 'OPTIONS'])('%s gets 405', async (method) => {
  const response = await service.get('/ids', { method, body: 'ignored' });
  expect([response.status, response.headers.get('allow')]).toEqual([405, 'GET, HEAD']);
});

test('/decode gives what the decode command does', async () => {
  const fields = await (await service.get('/decode/910499571847892992')).json();
  expect(fields).toMatchObject({ id: '910499571847892992', timestamp: 1505914988849, worker: 569, sequence: 0 });
  expect(fields).toEqual(JSON.parse((await runCli(['decode', '910499571847892992', '--json'])).stdout));
});

test('/decode keeps its own id and time beside fields of those names', async () => {
  const bits = ['--bits', 'timestamp=41,id=3,time=3,worker=4,sequence=12'];
  const other = await startService([...bits, '--field', 'id=1', '--field', 'time=2']);
  onTestFinished(() => other.stop());
  const id = String((await other.ids(1))[0]);
  const fields = await (await other.get(`/decode/${id}`)).json();
  expect(fields).toMatchObject({ id, id_field: 1, time_field: 2 });
  expect(fields).toEqual(JSON.parse((await runCli(['decode', id, '--json', ...bits])).stdout));
});

test('/metrics is Prometheus text that counts the IDs', async () => {
  const before = await service.issued();
  await service.ids(7);
  const response = await service.get('/metrics');
  const text = await response.text();
  expect(response.headers.get('content-type')).toMatch(/^text\/plain; version=0\.0\.4/);
  expect(text).toMatch(
    /^(# HELP (\w+) .+\n# TYPE \2 (counter|gauge)\n(\2(\{(thread="\d"|code="\w+",reason="[a-z-]+")\})? [\d.]+\n)+){13}$/,
  );
  expect(text).toContain(`counter\nflakepool_ids_issued_total ${before + 7}\n`);
  expect(text).toContain('flakepool_worker_ids{thread="1"} 1\n');
  const leaseLeft = Number(/^flakepool_lease_end_timestamp_seconds (.+)$/m.exec(text)[1]) - Date.now() / 1000;
  expect(leaseLeft > 0 && leaseLeft < 6).toBe(true);
});

test('with a token, only /healthz answers without it', async () => {
  const guarded = await startService([], { FLAKEPOOL_TOKEN: 's3cret' });
  onTestFinished(() => guarded.stop());
  const statusOf = async (path, authorization) =>
    (await guarded.get(path, { headers: authorization ? { authorization } : {} })).status;
  for (const path of ['/ids', '/decode/1', '/metrics']) {
    for (const wrong of [
      undefined,
      'Bearer',
      'Bearer s3cre',
      'Bearer s3crett',
      'Bearer S3CRET',
      's3cret',
      'Basic s3cret',
    ]) {
      expect(await statusOf(path, wrong)).toBe(401);
    }
    expect([await statusOf(path, 'Bearer s3cret'), await statusOf(path, 'bearer s3cret')]).toEqual([200, 200]);
  }
  expect([await statusOf('/healthz'), await statusOf('/nothing')]).toEqual([200, 401]);
  expect((await guarded.get('/ids')).headers.get('www-authenticate')).toBe('Bearer realm="flakepool"');
});
