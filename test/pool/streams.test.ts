import { getEventListeners } from 'node:events';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { layouts, parseId } from '../../dist/index.js';
import { coded, startPool } from '../support/pools.js';
import { Runs } from '../support/runs.js';

const reason = new Error('enough');

describe('batches', () => {
  test('gives exactly count IDs, the last batch short', async () => {
    const { pool } = await startPool();
    const sizes = [];
    for await (const batch of pool.batches(1000, { count: 2500 })) sizes.push(batch.length);
    for await (const batch of pool.batches(1000, { count: 0 })) sizes.push(batch.length);
    expect(sizes).toEqual([1000, 1000, 500]);
  });

  test('draws nothing ahead, so a slow consumer gets fresh IDs and may leave at any time', async () => {
    const { pool } = await startPool();
    let askedAtMs = Date.now();
    let count = 0;
    for await (const batch of pool.batches(1000)) {
      expect(layouts.snowflake.decode(batch[0]).timestamp).toBeGreaterThanOrEqual(askedAtMs - 101);
      await sleep(300);
      expect(pool.stats().issued).toBe(++count * 1000);
      if (count === 3) break;
      askedAtMs = Date.now();
    }
  });

  test("ends with the signal's reason, and leaves no listener on it", async () => {
    const { pool } = await startPool();
    const controller = new AbortController();
    const batches = pool.batches(1_000_000, { signal: controller.signal });
    await batches.next();
    expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
    const pending = batches.next();
    controller.abort(reason);
    await expect(pending).rejects.toBe(reason);
  });
});

describe('stream', () => {
  const lines = (format) => (bytes) =>
    bytes
      .toString()
      .match(/.*\n/g)
      .map((line) => parseId(line.trim(), format));
  const packed = (read) => (bytes) => Array.from({ length: bytes.length / 8 }, (_, index) => bytes[read](8 * index));

  test.each([
    [undefined, lines('decimal')],
    ['hex', lines('hex')],
    ['base32', lines('base32')],
    ['base62', lines('base62')],
    ['uint64le', packed('readBigUInt64LE')],
    ['uint64be', packed('readBigUInt64BE')],
  ])('writes count IDs in format %s', async (format, parse) => {
    const { pool } = await startPool();
    const runs = new Runs();
    runs.add(pool.next());
    for (const id of parse(Buffer.concat(await pool.stream({ count: 20_001, format }).toArray()))) runs.add(id);
    runs.add(pool.next());
    expect(runs.count).toBe(20_003);
    expect(await pool.stream({ count: 0, format }).toArray()).toEqual([]);
  });

  test('stops drawing while nobody reads, and after an early exit', async () => {
    const { pool } = await startPool();
    const stream = pool.stream();
    for await (const _ of stream) {
      await sleep(200);
      break;
    }
    await sleep(50);
    expect(stream.destroyed).toBe(true);
    expect(pool.stats().issued).toBeLessThanOrEqual(3 * 4096);
  });

  test.each([null, 0, '', false])('fails with the reason %j as the cause of its error', async (cause) => {
    const { pool } = await startPool();
    const controller = new AbortController();
    const streams = [pool.stream({ signal: controller.signal }).toArray()];
    controller.abort(cause);
    streams.push(pool.stream({ signal: controller.signal }).toArray());
    await Promise.all(streams.map((read) => expect(read).rejects.toMatchObject({ name: 'AbortError', cause })));
    await expect(pool.batches(1, { signal: controller.signal }).next()).rejects.toBe(cause);
  });

  test("fails with the signal's reason, or when the pool closes", async () => {
    const { pool } = await startPool();
    const controller = new AbortController();
    const aborted = finished(pool.stream({ signal: controller.signal }).resume());
    const closed = finished(pool.stream().resume());
    await sleep(20);
    controller.abort(reason);
    await expect(aborted).rejects.toBe(reason);
    await expect(pool.stream({ signal: controller.signal }).toArray()).rejects.toBe(reason);
    await Promise.all([expect(closed).rejects.toThrow(coded('ERR_CLOSED')), pool.close()]);
  });
});
