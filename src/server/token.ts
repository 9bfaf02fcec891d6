import { createHash, timingSafeEqual } from 'node:crypto';

const digestOf = (text: string) => createHash('sha256').update(text).digest();

/** Gives a test of the Authorization header. Comparing digests hides the token's length as well as its text. */
export function bearerCheck(token: string): (header: string | undefined) => boolean {
  const expected = digestOf(token);
  return (header = '') => timingSafeEqual(digestOf(/^bearer +(.*)$/i.exec(header)?.[1] ?? ''), expected);
}
