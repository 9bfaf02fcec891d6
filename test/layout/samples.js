import { expect } from 'vitest';
import { formatId } from '../../dist/layout/index.js';

/** An ID of up to `mostBits` bits, with every length as likely as any other. */
export function randomId(random, mostBits = 64) {
  const half = () => BigInt(random.between(0, 2 ** 32 - 1));
  return BigInt.asUintN(random.between(1, mostBits), (half() << 32n) | half());
}

/** The bytes of a stream of IDs in any order, made the slow and obvious way. */
export function encodeOneByOne(ids, format) {
  if (!format.startsWith('uint64')) return Buffer.from([...ids].map((id) => `${formatId(id, format)}\n`).join(''));
  const bytes = Buffer.alloc(ids.length * 8);
  for (const [index, id] of ids.entries()) {
    bytes[format === 'uint64le' ? 'writeBigUInt64LE' : 'writeBigUInt64BE'](id, index * 8);
  }
  return bytes;
}

/** Expects a call to throw this code, with a message that holds each of the `parts`. */
export function expectRefusal(call, code, ...parts) {
  expect(call).toThrow(expect.objectContaining({ name: 'FlakepoolError', code }));
  for (const part of parts) expect(call).toThrow(part);
}

/** Options for `defineLayout`, with the fields in any order. */
export function randomLayoutOptions(random) {
  const fields = [['timestamp', random.between(1, 42)]];
  let left = (random.chance(0.3) ? 64 : random.between(48, 64)) - fields[0][1];
  for (const name of ['sequence', 'worker', 'region', 'table']) {
    const width = name === 'table' ? Math.min(left, 53) : random.between(1, Math.min(left, 53));
    if (left > 0) fields.splice(random.between(random.chance(0.8) ? 1 : 0, fields.length), 0, [name, width]);
    left = Math.max(0, left - width);
  }
  return {
    epoch: random.chance(0.1) ? 0 : random.between(1e11, 1.7e12),
    tickMs: random.pick([1, 1, 4, 10, 1000]),
    bits: Object.fromEntries(fields),
  };
}
