import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';

/** A token for one take. The host and process are there for people; the random part makes it unique. */
export function newOwner(): string {
  const host = hostname()
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '-');
  return `${host.slice(0, 63)}_${process.pid}_${randomBytes(12).toString('hex')}`;
}
