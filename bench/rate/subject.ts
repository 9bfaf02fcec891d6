// Everything whose rate can be measured, as plain data that can be sent to another process.
import { randomUUID } from 'node:crypto';
import type { IdGenerator, IdPool } from 'flakepool';
import { ceilingOf } from '../check.js';
import { bareCopy, bareRead, inlineLoop } from './controls.js';
import { openPeer, type PeerName } from './peers.js';
import { batches, type Source, singles, strings } from './source.js';

export type Call = 'next' | 'nextString' | 'fill';

export interface PoolSubject {
  kind: 'pool';
  workerIds: number;
  call: Call;
  threads?: number;
  batchSize?: number;
  /** Threads that attach to the pool. Default: none, and the pool's own thread reads. */
  readers?: number;
}

export type Subject =
  | PoolSubject
  | { kind: 'generator'; workerIds: 1; call: Call }
  | { kind: 'peer'; workerIds: number; call: 'next' | 'nextString'; name: PeerName }
  | { kind: 'inline'; workerIds: number; call: 'next' | 'fill' }
  | { kind: 'uuid' | 'bareCopy' | 'bareRead' };

export function nameOf(subject: Subject): string {
  switch (subject.kind) {
    case 'pool':
    case 'generator':
      return `flakepool ${subject.kind}.${subject.call}()`;
    case 'peer':
      return subject.call === 'next' ? subject.name : `${subject.name}, as text`;
    case 'inline':
      return `inline loop, ${subject.call === 'next' ? 'one at a time' : 'in batches'}`;
    case 'uuid':
      return 'crypto.randomUUID()';
    case 'bareCopy':
      return 'bare TypedArray.set';
    case 'bareRead':
      return 'bare BigUint64Array read';
  }
}

export const isFlakepool = ({ kind }: Subject) => kind === 'pool' || kind === 'generator';

export function ceilingFor(subject: Subject): number | null {
  if (!('workerIds' in subject)) return null;
  const sequenceBits = subject.kind === 'peer' && subject.name === 'nodejs-snowflake' ? 10 : 12;
  return ceilingOf(subject.workerIds, sequenceBits);
}

/** Each library is loaded only by the processes that measure it. */
export async function open(subject: Subject): Promise<Source> {
  switch (subject.kind) {
    case 'pool': {
      const pool = await startPool(subject);
      return { ...sourceOf(pool, subject), close: pool.close };
    }
    case 'generator': {
      const { createGenerator } = await import('flakepool');
      return sourceOf(createGenerator({ workerId: 0 }), subject);
    }
    case 'peer':
      return openPeer(subject.name, subject.workerIds, subject.call === 'nextString');
    case 'inline':
      return inlineLoop(subject.workerIds, subject.call);
    case 'uuid':
      return strings(randomUUID);
    case 'bareCopy':
      return bareCopy();
    case 'bareRead':
      return bareRead();
  }
}

export async function startPool({ workerIds, threads }: Pick<PoolSubject, 'workerIds' | 'threads'>): Promise<IdPool> {
  const { createPool, hostLease } = await import('flakepool');
  return createPool({ workerIds: hostLease({ count: workerIds }), threads });
}

export function sourceOf(reader: IdGenerator, { call, batchSize }: Pick<PoolSubject, 'call' | 'batchSize'>): Source {
  if (call === 'fill') return batches(reader.fill, batchSize);
  return call === 'next' ? singles(reader.next) : strings(reader.nextString);
}
