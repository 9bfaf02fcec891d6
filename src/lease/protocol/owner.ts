// The token of one take: `host_pid_token`. A store compares it as text, and all the rest is for people and rivals.
import { hostname } from 'node:os';

/** What a pool tells its rivals through its token. */
export interface TakeTerms {
  /** The pool takes only worker IDs whose leases had ended by this time. */
  readonly takenAtMs: number;
  readonly ttlMs: number;
  /** The pool may ask for a long lease, and then mints on when it cannot renew. */
  readonly mayBeLong?: boolean;
}

export const longestLeaseMs = 86_400_000;

/** How far ahead of its clock a pool may put its bound. */
export const longestLeaseOf = ({ ttlMs, mayBeLong }: TakeTerms) => (mayBeLong ? longestLeaseMs : ttlMs);

interface OwnerParts {
  readonly host: string;
  readonly pid: number;
  /** Missing from the tokens of backfills and of earlier releases. */
  readonly terms: TakeTerms | undefined;
}

const ownerForm = /^([a-z0-9-]*)_(\d+)_[\da-f]{24}(?:([\da-f]{8})(0?)([\da-f]+))?$/;

export function newOwner(terms?: TakeTerms): string {
  const host = hostname()
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '-');
  return ownerOf(`${host.slice(0, 63)}_${process.pid}`, randomDigits(), terms);
}

/** The 24 random `digits` make a token unique. The terms follow in hex, with a zero before the time for `mayBeLong`. */
export function ownerOf(hostAndPid: string, digits: string, terms?: TakeTerms): string {
  if (!terms) return `${hostAndPid}_${digits}`;
  const { ttlMs, mayBeLong, takenAtMs } = terms;
  return `${hostAndPid}_${digits}${ttlMs.toString(16).padStart(8, '0')}${mayBeLong ? 0 : ''}${takenAtMs.toString(16)}`;
}

/** The host and process ID in a token with which a move stands in for a holder. */
export const standIn = 'moved_0';

export const isStandIn = (owner: string | null | undefined) => owner?.startsWith(`${standIn}_`) ?? false;

export function randomDigits(): string {
  // Loading it takes milliseconds, which only a program that leases should pay.
  return process.getBuiltinModule('node:crypto').randomBytes(12).toString('hex');
}

/** `undefined` for a token that `newOwner` did not make. */
export function parseOwner(owner: string | null | undefined): OwnerParts | undefined {
  const [, host, pid, ttl, long, takenAt] = ownerForm.exec(owner ?? '') ?? [];
  if (pid === undefined) return undefined;
  const terms = ttl
    ? { ttlMs: Number.parseInt(ttl, 16), takenAtMs: Number.parseInt(takenAt, 16), mayBeLong: long === '0' }
    : undefined;
  return { host, pid: Number(pid), terms };
}
