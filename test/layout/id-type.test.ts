import { randomBytes } from 'node:crypto';
import { inspect } from 'node:util';
import { runInNewContext } from 'node:vm';
import { describe, expect, test } from 'vitest';
import { defineIdType } from '../../dist/layout/index.js';
import { textOf } from '../docs/pages.js';
import { seeded } from '../support/random.js';
import { expectRefusal, randomId } from './samples.js';

const [key, otherKey] = [Buffer.alloc(32, 1), Buffer.alloc(32, 2)];
const Plain = defineIdType('usr');
const Opaque = defineIdType('usr', { keys: [key] });
const digits = '0123456789abcdefghjkmnpqrstvwxyz';

function someIds(seed, count) {
  const random = seeded(seed);
  const edges = Array.from({ length: 63 }, (_, bit) => [2n ** BigInt(bit), 2n ** BigInt(bit + 1) - 1n]);
  return [0n, ...edges.flat(), ...Array.from({ length: count }, () => randomId(random, 63))];
}

function parsed(type, value) {
  try {
    return type.parse(value);
  } catch (error) {
    if (error.code !== 'ERR_INVALID_ID') throw error;
    return undefined;
  }
}

test("the manual's test vectors hold", () => {
  const vectors = [...textOf('docs/public-ids.md').matchAll(/^\| (\d+) \| `(\w+)` \| `(\w+)` \|$/gm)];
  expect(vectors).toHaveLength(3);
  for (const [, id, plain, opaque] of vectors) expect([Plain.format(id), Opaque.format(id)]).toEqual([plain, opaque]);
  expect(Plain.format(1050118621198921728n)).toBe('usr_0x4p5a9y9bc00');
  expect(Opaque.format(1050118621198921728n)).toBe('usr_27kr3hyfmjfb3yv2a991s277z4');
});

describe.each([
  ['plain', Plain],
  ['opaque', Opaque],
])('%s', (form, type) => {
  test('every ID below 2^63 round-trips, and its text matches the pattern', () => {
    const { format, parse } = type;
    const pattern = new RegExp(type.pattern, 'u');
    expect(someIds(1, 20_000).find((id) => parse(format(id)) !== id || !pattern.test(format(id)))).toBeUndefined();
  });

  test('is, parse, ~standard and pattern agree on every text, and an ID has one spelling', () => {
    const random = seeded(2);
    const characters = [...digits, ...digits, ...'ilouAZO_- \n\0é٣ｚ\u0130\u0161😀'];
    const pattern = new RegExp(type.pattern, 'u');
    let accepted = 0;
    for (const id of someIds(3, 10_000)) {
      const text = [...type.format(id)];
      for (let edits = random.between(0, 2); edits > 0; edits--) {
        const inserted = random.chance(0.8) ? [random.pick(characters)] : [];
        text.splice(random.between(0, text.length), random.pick([0, 1, 1, 1]), ...inserted);
      }
      const value = text.join('');
      const found = parsed(type, value);
      const result = type['~standard'].validate(value);
      const verdicts = [type.is(value), !result.issues, form === 'plain' ? pattern.test(value) : type.is(value)];
      expect(verdicts, value).toEqual(Array(3).fill(found !== undefined));
      expect(result.value).toBe(found);
      if (found === undefined) continue;
      expect(type.format(found)).toBe(value);
      accepted++;
    }
    expect(accepted).toBeGreaterThan(3000);
    expect(accepted).toBeLessThan(7000);
  });

  test('what is no text is refused, without being converted', () => {
    const text = type.format(1n);
    const broken = { toString: () => expect.unreachable() };
    for (const value of [undefined, null, 1, 1n, Symbol(), [text], Object(text), Object.create(null), broken]) {
      expect(type.is(value)).toBe(false);
      expectRefusal(() => type.parse(value), 'ERR_INVALID_ID', 'not a string');
      expect(type['~standard'].validate(value)).toEqual({ issues: [{ message: expect.any(String) }] });
    }
  });

  test('a huge text is refused by its length, and not echoed whole', () => {
    const huge = `usr_${'0'.repeat(20_000_000)}!`;
    expect(type.is(huge)).toBe(false);
    expectRefusal(() => type.parse(huge), 'ERR_INVALID_ID', /^.{0,100}it has 20000005 characters.{0,100}$/);
    expect(type['~standard'].validate(huge).issues[0].message.length).toBeLessThan(250);
  });

  test('format takes decimal text, and refuses what has no text', () => {
    expect(type.format('1050118621198921728')).toBe(type.format(1050118621198921728n));
    expectRefusal(() => type.format(2n ** 63n), 'ERR_INVALID_ID', '9223372036854775808 is 2^63 or more');
    for (const id of [-1n, 2 ** 60, '', type.format(1n), undefined]) {
      expectRefusal(() => type.format(id), 'ERR_INVALID_ID');
    }
  });
});

test('plain texts sort as their IDs do', () => {
  const ids = someIds(4, 5000);
  expect(ids.map(Plain.format).sort().map(Plain.parse)).toEqual([...BigUint64Array.from(ids).sort()]);
});

test.each([
  [Plain, 'ord_0x4p5a9y9bc00', 'does not start with usr_'],
  [Plain, '1050118621198921728', 'does not start with usr_'],
  [Plain, 'usr_hello', 'holds "l"'],
  [Plain, 'usr_0X4P5A9Y9BC00', 'holds "X"'],
  [Plain, 'usr_0x4p5a9y9bc00\n', 'holds "\\n"'],
  [Plain, 'usr_x4p5a9y9bc00', 'has 12 digits'],
  [Plain, 'usr_8000000000000', '2^63 or more'],
  [Plain, 'usr_27kr3hyfmjfb3yv2a991s277z4', 'opaque ID'],
  [Opaque, 'usr_0x4p5a9y9bc00', 'plain ID'],
  [Opaque, 'usr_27kr3hyfmjfb3yv2a991s277z5', 'changed, or was made with another key'],
])('a refusal names its cause: %#', (type, text, cause) => {
  expectRefusal(() => type.parse(text), 'ERR_INVALID_ID', JSON.stringify(text), cause);
});

describe('an opaque text never parses', () => {
  test('with a changed digit', () => {
    for (const text of someIds(5, 0).slice(-20).map(Opaque.format)) {
      const changed = [...digits].flatMap((digit) =>
        Array.from({ length: 26 }, (_, at) => text.slice(0, 4 + at) + digit + text.slice(5 + at)),
      );
      expect([...new Set(changed.filter(Opaque.is))]).toEqual([text]);
    }
  });

  test('under another prefix or another key', () => {
    const texts = someIds(6, 2000).map(Opaque.format);
    expect(texts.map((text) => text.replace('usr', 'ord')).filter(defineIdType('ord', { keys: [key] }).is)).toEqual([]);
    expect(texts.filter(defineIdType('usr', { keys: [otherKey] }).is)).toEqual([]);
  });

  test('when its block holds an ID of 2^63', () => {
    // From `openssl enc -aes-256-ecb`, with the right tag.
    expect(Opaque.is('usr_2z0whthmd9h818f6mmnpfxf0sk')).toBe(false);
  });
});

describe('keys', () => {
  test("at each step of the manual's change of keys, servers read what their neighbours write", () => {
    const steps = [[key], [key, otherKey], [otherKey, key]].map((keys) => defineIdType('usr', { keys }));
    for (const id of someIds(7, 100)) {
      const [before, first, second] = steps.map(({ format }) => format(id));
      expect([before === first, first === second]).toEqual([true, false]);
      expect([steps[1].parse(second), steps[2].parse(first), steps[2].parse(second)]).toEqual([id, id, id]);
    }
  });

  test('one is the same in every form, and is copied', () => {
    const bytes = Buffer.alloc(32, 0xfb);
    const base64 = bytes.toString('base64');
    const foreign = runInNewContext('new Uint8Array(32).fill(0xfb)');
    const forms = [bytes, foreign, base64, `${base64}\r\n`, ` ${base64}`, bytes.toString('base64url')];
    const types = forms.map((form) => defineIdType('usr', { keys: [form] }));
    bytes.fill(0);
    expect(new Set(types.map(({ format }) => format(1n))).size).toBe(1);
  });

  const secret = randomBytes(32);
  const [base64, hex] = [secret.toString('base64'), secret.toString('hex')];
  const holdsSecret = (value) => {
    const shown = inspect(value, { showHidden: true, depth: 10, getters: true }).replace(/[\s,]/g, '');
    return [base64.slice(0, 8), hex.slice(0, 8), secret.subarray(0, 6).join('')].some((part) => shown.includes(part));
  };

  test('inspect shows none', () => {
    expect([secret, base64, new Uint8Array(secret)].map(holdsSecret)).toEqual([true, true, true]);
    expect(holdsSecret(defineIdType('usr', { keys: [secret, base64] }))).toBe(false);
  });

  test.each([
    ['not undefined', 'usr', { keys: undefined }],
    ['an array of 0', 'usr', { keys: [] }],
    ['an array of 101', 'usr', { keys: Array(101).fill(secret) }],
    ['must be an array', 'usr', { keys: base64 }],
    ['must be an array', 'usr', { keys: secret }],
    ['keys[1] must be 32 bytes', 'usr', { keys: [base64, undefined] }],
    ['64 characters', 'usr', { keys: [hex] }],
    ['89 characters', 'usr', { keys: [`${base64},${base64}`] }],
    ['not 31 bytes', 'usr', { keys: [secret.subarray(0, 31)] }],
    ['no option "key"', 'usr', { key: base64 }],
    ['options like', 'usr', base64],
    ['options like', 'usr', [base64]],
    ['The prefix', base64, undefined],
  ])('a mistake is refused without showing one: %s', (cause, prefix, options) => {
    const define = () => defineIdType(prefix, options);
    expectRefusal(define, 'ERR_INVALID_OPTION', cause);
    expect(define).toThrow(expect.toSatisfy((error) => !holdsSecret(error)));
  });
});

test('a prefix is 1 to 63 lower-case letters and inner underscores', () => {
  for (const prefix of ['a', 'api_key', 'a__b', 'z'.repeat(63)]) {
    const type = defineIdType(prefix);
    expect([type.prefix, type.format(1n), type.parse(type.format(1n))]).toEqual([
      prefix,
      `${prefix}_0000000000001`,
      1n,
    ]);
  }
  for (const prefix of ['', 'usr_', '_usr', 'Usr', 'v2', 'a.b', 'é', 'usr\n', 'z'.repeat(64), undefined, ['usr']]) {
    expectRefusal(() => defineIdType(prefix), 'ERR_INVALID_OPTION', 'The prefix must be');
  }
});
