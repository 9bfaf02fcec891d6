// The digits of an opaque ID: one AES-256 block that holds the ID and a tag, the first 8 bytes of the prefix's SHA-256.
// Any other block decrypts to a random tag, so a changed digit, another prefix or another key is noticed.
//
// No message here shows a value, since it may be a key. The keys themselves stay inside the ciphers.
import { invalidOption, typeTag } from '../checks.js';
import { blockToBase32, readBase32 } from './base32.js';

/** 32 bytes, or base64 text of them. */
export type IdKey = Uint8Array | string;

/** How the IDs of a type are spelled after its prefix. */
export interface Spelling {
  readonly width: number;
  write(id: bigint): string;
  /** `text` has `width` characters from `start` on. */
  read(text: string, start: number): bigint | undefined;
}

export const opaqueWidth = 26;

const keyBytes = 32;
// A text that is no ID is tried with every key.
const mostKeys = 100;
const base64Key = /^[\w+/-]{43}=?$/;
const keyAdvice = 'Make one with: openssl rand -base64 32';

export function opaqueSpelling(prefix: string, keys: unknown): Spelling {
  const { cipher, deciphers, tag } = ciphersFor(prefix, checkKeys(keys));
  const bytes = new Uint8Array(16);
  const block = new DataView(bytes.buffer);
  return {
    width: opaqueWidth,
    write(id) {
      block.setBigUint64(0, id);
      block.setBigUint64(8, tag);
      bytes.set(cipher.update(bytes));
      return blockToBase32(block);
    },
    read(text, start) {
      if (!readBase32(text, start, block)) return undefined;
      for (const decipher of deciphers) {
        const plain = decipher.update(bytes);
        if (plain.readBigUInt64BE(8) === tag && plain[0] < 0x80) return plain.readBigUInt64BE(0);
      }
      return undefined;
    },
  };
}

/** ECB carries nothing from one block to the next, so each cipher is made once and never finished. */
function ciphersFor(prefix: string, keys: Uint8Array[]) {
  try {
    // Not imported: browsers load this file, and a program without keys should not pay for loading the module.
    const { createCipheriv, createDecipheriv, createHash } = globalThis.process.getBuiltinModule('node:crypto');
    return {
      cipher: createCipheriv('aes-256-ecb', keys[0], null).setAutoPadding(false),
      deciphers: keys.map((key) => createDecipheriv('aes-256-ecb', key, null).setAutoPadding(false)),
      tag: createHash('sha256').update(prefix).digest().readBigUInt64BE(0),
    };
  } catch {
    throw invalidOption(
      'keys needs the AES of node:crypto, which this runtime lacks. Write and read opaque IDs on a server: a key that reaches a browser is no secret. In workerd, turn on nodejs_compat.',
    );
  }
}

function checkKeys(keys: unknown): Uint8Array[] {
  if (Array.isArray(keys) && keys.length >= 1 && keys.length <= mostKeys) return Array.from(keys, checkKey);
  throw invalidOption(
    `keys must be an array of 1 to ${mostKeys} keys, not ${kindOf(keys)}. Give { keys: [key] }, or for plain IDs leave keys out.`,
  );
}

function checkKey(key: unknown, index: number): Uint8Array {
  if (typeTag(key) === 'Uint8Array' && (key as Uint8Array).length === keyBytes) return key as Uint8Array;
  // A key that was read from a file ends in a line break.
  const text = typeof key === 'string' ? key.trim() : '';
  if (!base64Key.test(text)) {
    const found = text.length === 44 ? 'a text that is no such base64' : kindOf(key);
    throw invalidOption(
      `keys[${index}] must be ${keyBytes} bytes, or the 44 characters of their base64, not ${found}. ${keyAdvice}`,
    );
  }
  return Uint8Array.from(atob(text.replaceAll('-', '+').replaceAll('_', '/')), (byte) => byte.charCodeAt(0));
}

/** Describes a value without showing any of it. */
export function kindOf(value: unknown): string {
  if (value === undefined || value === null) return String(value);
  if (typeof value === 'string') return `a text of ${value.length} characters`;
  if (Array.isArray(value)) return `an array of ${value.length}`;
  if (typeTag(value) === 'Uint8Array') return `${(value as Uint8Array).length} bytes`;
  return `a value of type ${typeTag(value)}`;
}
