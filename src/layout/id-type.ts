// IDs as a public API shows them. These texts are stored by other people, so their format can never change:
// docs/public-ids.md specifies it.
import { checkOptions, invalidOption, show, typeTag } from '../checks.js';
import { base32Of, base32Width, lowerCase, readBase32 } from './base32.js';
import { type IdKey, kindOf, opaqueSpelling, opaqueWidth, type Spelling } from './opaque.js';
import { checkId, type IdInput, invalidId } from './text.js';
import { highWord, lowWord, splitId } from './words.js';

export interface IdTypeOptions {
  /** Makes the texts opaque. The first key writes, and all of them read. Each is 32 bytes, or base64 text of them. */
  keys?: readonly IdKey[];
}

/** The text form of one kind of ID. Its methods work detached. */
export interface IdType<Prefix extends string = string> {
  readonly prefix: Prefix;
  /** A regular expression for JSON Schema and OpenAPI. An opaque text that matches it may still be no ID. */
  readonly pattern: string;
  /** Takes an ID below 2^63. */
  format(id: IdInput): `${Prefix}_${string}`;
  /** The inverse of `format`. Anything else is `ERR_INVALID_ID`. */
  parse(text: string): bigint;
  /** Whether `parse` would accept the value. It never throws. */
  is(value: unknown): value is `${Prefix}_${string}`;
  /** Standard Schema, version 1 (https://standardschema.dev): text in, `bigint` out. */
  readonly '~standard': {
    readonly version: 1;
    readonly vendor: 'flakepool';
    readonly validate: (
      value: unknown,
    ) => { readonly value: bigint; readonly issues?: undefined } | { readonly issues: readonly { message: string }[] };
    /** For inference only: it has no value. */
    readonly types?: { readonly input: `${Prefix}_${string}`; readonly output: bigint };
  };
}

const validPrefix = /^[a-z](?:[a-z_]{0,61}[a-z])?$/;
const digitClass = '0-9a-hjkmnp-tv-z';
const idLimit = 2n ** 63n;

const block = new DataView(new ArrayBuffer(16));
const plainSpelling: Spelling = {
  width: base32Width,
  write(id) {
    const words = splitId(id);
    return base32Of(lowerCase, 0, words[highWord], words[lowWord]);
  },
  read: (text, start) => (readBase32(text, start, block) ? block.getBigUint64(8) : undefined),
};

/** Texts like `usr_0x4p5a9y9bc00` for one kind of ID. With `keys` they hide its time, order and worker. */
export function defineIdType<Prefix extends string>(prefix: Prefix, options: IdTypeOptions = {}): IdType<Prefix> {
  checkPrefix(prefix);
  if (typeTag(options) !== 'Object') {
    throw invalidOption(`defineIdType takes options like { keys: [key] }, not ${kindOf(options)}.`);
  }
  checkOptions('defineIdType', options, ['keys']);
  // `keys: undefined` is refused: a missing environment variable must not publish the IDs that were to be hidden.
  const { width, write, read } = 'keys' in options ? opaqueSpelling(prefix, options.keys) : plainSpelling;
  const head = `${prefix}_` as const;

  function idOf(value: unknown): bigint | undefined {
    const fits = typeof value === 'string' && value.length === head.length + width && value.startsWith(head);
    return fits ? read(value, head.length) : undefined;
  }

  function format(id: IdInput): `${Prefix}_${string}` {
    const value = checkId(id);
    if (value < idLimit) return `${head}${write(value)}`;
    throw invalidId(`The ID ${value} is 2^63 or more, so it has no ${head} text. Write it with formatId instead.`);
  }

  function parse(text: string): bigint {
    const id = idOf(text);
    if (id === undefined) throw invalidId(refusalOf(text, head, width));
    return id;
  }

  function validate(value: unknown) {
    const id = idOf(value);
    return id === undefined ? { issues: [{ message: refusalOf(value, head, width) }] } : { value: id };
  }

  return Object.freeze({
    prefix,
    pattern: `^${head}[0-7][${digitClass}]{${width - 1}}$`,
    format,
    parse,
    is: (value: unknown): value is `${Prefix}_${string}` => idOf(value) !== undefined,
    '~standard': Object.freeze({ version: 1, vendor: 'flakepool', validate }),
  });
}

function checkPrefix(prefix: unknown): void {
  if (typeof prefix === 'string' && validPrefix.test(prefix)) return;
  // A long one may be a key in the wrong place.
  const found = typeof prefix === 'string' && prefix.length < 32 ? show(prefix) : kindOf(prefix);
  throw invalidOption(
    `The prefix must be 1 to 63 lower-case letters, with underscores only between them, like "usr" or "api_key", not ${found}.`,
  );
}

/** An API may pass this on to its client, so it says nothing that the client's own text does not show. */
function refusalOf(value: unknown, head: string, width: number): string {
  const advice = `Give one as it was issued: ${head} and ${width} lower-case digits.`;
  if (typeof value === 'string') return `${show(value)} is not a ${head} ID: ${faultIn(value, head, width)}. ${advice}`;
  return `A value of type ${value === null ? 'null' : typeof value} is not a ${head} ID: it is not a string. ${advice}`;
}

function faultIn(text: string, head: string, width: number): string {
  if (!text.startsWith(head)) return `it does not start with ${head}`;
  const length = text.length - head.length;
  if (length > 2 * opaqueWidth) return `it has ${text.length} characters`;
  const stranger = new RegExp(`[^${digitClass}]`, 'u').exec(text.slice(head.length));
  if (stranger) return `it holds ${show(stranger[0])}, which is no digit`;
  if (length === width) {
    return width === opaqueWidth ? 'it has been changed, or was made with another key' : 'it is 2^63 or more';
  }
  if (length === opaqueWidth) return `it has the ${length} digits of an opaque ID, which needs its key`;
  if (length === base32Width) return `it has the ${length} digits of a plain ID`;
  return `it has ${length} ${length === 1 ? 'digit' : 'digits'}`;
}
