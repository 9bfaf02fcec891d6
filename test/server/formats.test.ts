// `GET /ids?format=…`
import { once } from 'node:events';
import { get } from 'node:http';
import { afterAll, describe, expect, test } from 'vitest';
import { FlakepoolError, layouts, parseId } from '../../dist/index.js';
import { streamFormats } from '../../dist/layout/bytes.js';
import { Runs, repeatedId } from '../support/runs.js';
import { serveHere } from './in-process.js';
import { issuedWhenStalled, requestFor, startService } from './service.js';

const service = await startService(['--worker-ids', '64-127']);
afterAll(() => service.stop());

function idsIn(bytes, format) {
  if (!format.startsWith('uint64')) {
    const lines = bytes.toString().split('\n');
    expect(lines.pop()).toBe('');
    return lines.map((line) => parseId(line, format));
  }
  const read = format === 'uint64le' ? 'readBigUInt64LE' : 'readBigUInt64BE';
  return Array.from({ length: bytes.length / 8 }, (_, index) => bytes[read](8 * index));
}

describe.each(streamFormats)('%s', (format) => {
  const type = format.startsWith('uint64') ? 'application/octet-stream' : 'text/plain; charset=utf-8';

  test.each([1, 65, 32_768, 32_769, 100_001])('gives %i increasing IDs', async (count) => {
    const startMs = Date.now();
    const response = await service.get(`/ids?format=${format}${count > 1 ? `&count=${count}` : ''}`);
    const bytes = Buffer.from(await response.arrayBuffer());
    const ids = idsIn(bytes, format);
    expect(ids.length).toBe(count);
    expect(ids.every((id, index) => index === 0 || id > ids[index - 1])).toBe(true);
    for (const { worker, timestamp } of [ids[0], ids.at(-1)].map(layouts.snowflake.decode)) {
      expect(worker >> 6).toBe(1);
      expect(Math.abs(timestamp - startMs)).toBeLessThan(60_000);
    }
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': type,
      'cache-control': 'no-store',
      ...(format !== 'decimal' && { 'content-length': String(bytes.length) }),
    });
  });

  test('HEAD gives the type and mints nothing', async () => {
    const before = await service.issued();
    const response = await service.get(`/ids?count=100000000&format=${format}`, { method: 'HEAD' });
    expect([response.status, response.headers.get('content-type')]).toEqual([200, type]);
    expect(await service.issued()).toBe(before);
  });
});

describe('runs', () => {
  test.each([1, 64, 65, 131_072, 131_073, 100_000_000])(
    'hold %i IDs, above and below those of others',
    async (count) => {
      const [before] = await service.ids(1);
      const issued = await service.issued();
      const response = await service.get(`/ids?count=${count}&format=runs`);
      expect(Object.fromEntries(response.headers)).toMatchObject({
        'content-type': 'application/json; charset=utf-8',
        'cache-control': 'no-store',
      });
      const { runs } = await response.json();
      expect(runs[0]).toEqual({ first: expect.stringMatching(/^\d{19}$/), count: expect.any(Number) });
      expect([runs.reduce((sum, run) => sum + run.count, 0), (await service.issued()) - issued]).toEqual([
        count,
        count,
      ]);
      const [after] = await service.ids(1);
      const ends = [
        before,
        ...runs.flatMap((run) => [BigInt(run.first), BigInt(run.first) + BigInt(run.count) - 1n]),
        after,
      ];
      expect(ends.every((id, index) => index === 0 || (index % 2 ? id > ends[index - 1] : id >= ends[index - 1]))).toBe(
        true,
      );
      expect(ends.every((id) => layouts.snowflake.decode(id).worker >> 6 === 1)).toBe(true);
    },
  );

  test('of clients that ask at once, among others that take packed IDs, do not overlap', async () => {
    const asRuns = async () => {
      const { runs } = await (await service.get('/ids?count=300000&format=runs')).json();
      return runs.map(({ first, count }) => [BigInt(first), BigInt(first) + BigInt(count - 1)]);
    };
    const packed = async () => {
      const runs = new Runs();
      runs.addAll(new BigUint64Array(await (await service.get('/ids?count=300000&format=uint64le')).arrayBuffer()));
      return runs.list;
    };
    const lists = await Promise.all(Array.from({ length: 12 }, (_, client) => (client % 3 ? asRuns() : packed())));
    expect(repeatedId(...lists)).toBeUndefined();
  });

  test('are not minted for HEAD', async () => {
    const before = await service.issued();
    expect((await service.get('/ids?count=1000&format=runs', { method: 'HEAD' })).status).toBe(200);
    expect(await service.issued()).toBe(before);
  });
});

test('a hundred million IDs arrive whole', async () => {
  const before = await service.issued();
  const [response] = await once(get(`${service.url}/ids?count=100000000&format=uint64be`), 'response');
  let bytes = 0;
  let last = -1n;
  let increasing = true;
  for await (const chunk of response) {
    const firstWhole = (8 - (bytes % 8)) % 8;
    bytes += chunk.length;
    if (firstWhole + 8 > chunk.length) continue;
    increasing &&= chunk.readBigUInt64BE(firstWhole) > last;
    last = chunk.readBigUInt64BE(firstWhole);
  }
  expect({ bytes, increasing, issued: (await service.issued()) - before }).toEqual({
    bytes: 800_000_000,
    increasing: true,
    issued: 100_000_000,
  });
});

test('a client that does not read is minted no more than its socket holds, and nothing once it has gone', async () => {
  const before = await service.issued();
  const { socket } = await service.send(requestFor('/ids?count=100000000&format=uint64le'));
  await expect.poll(service.issued).toBeGreaterThan(before);
  const stalled = await issuedWhenStalled(service);
  expect(stalled - before).toBeLessThan(5_000_000);
  socket.destroy();
  expect((await issuedWhenStalled(service)) - stalled).toBeLessThanOrEqual(32_768);
});

/** Gives `pieces`, and then keeps its callers waiting until `fail` is called. */
function supplyThatFails(pieces) {
  const sizes = [];
  const failure = new AbortController();
  const failed = once(failure.signal, 'abort');
  async function take(count) {
    sizes.push(count);
    if (pieces.length > 0) return pieces.shift();
    await failed;
    throw new FlakepoolError('ERR_LEASE_EXPIRED', 'The lease has lapsed.');
  }
  return { take, sizes, fail: () => failure.abort() };
}

test('pieces shrink as answers multiply', async () => {
  const { take, fail, sizes } = supplyThatFails([]);
  const crowded = await serveHere({ served: { take } });
  for (let client = 0; client < 600; client++) await crowded.send(requestFor('/ids?count=1000000&format=hex'));
  await expect
    .poll(() => sizes.length, { timeout: 20_000 })
    .toBe(600)
    .finally(fail);
  expect([sizes[0], sizes[599]]).toEqual([32_768, 2048]);
});

test.each(['1.0', '1.1'])('in HTTP/%s, lines that fail halfway end in a reset', async (version) => {
  const { take, fail } = supplyThatFails([BigUint64Array.of(1n, 2n)]);
  const failing = await serveHere({ served: { take } });
  const { socket } = await failing.send(`GET /ids?count=100000&format=decimal HTTP/${version}\r\nHost: test\r\n\r\n`);
  const [head] = await once(socket.resume(), 'data');
  expect(String(head)).toMatch(/^HTTP\/1.1 200 /);
  fail();
  await expect(once(socket, 'end')).rejects.toMatchObject({ code: 'ECONNRESET' });
});
