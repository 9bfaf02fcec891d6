// The sustained rate of one subject.
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { type Rate, rateOf } from '../rate/rate.js';
import type { ReaderData } from '../rate/reader-thread.js';
import { catchUp, type Recording, record, warmUpMsFor } from '../rate/record.js';
import { open, type PoolSubject, type Subject, startPool } from '../rate/subject.js';

export default async function measureRate({ subject, timedMs }: { subject: Subject; timedMs: number }): Promise<Rate> {
  if (subject.kind === 'pool' && subject.readers) {
    return rateOf(subject, await recordOnThreads(subject, subject.readers, timedMs));
  }
  const source = await open(subject);
  const recording = record(source, timedMs, () => 'workerIds' in subject && catchUp(source, warmUpMsFor(timedMs)));
  await source.close?.();
  return rateOf(subject, [recording]);
}

async function recordOnThreads(subject: PoolSubject, readers: number, timedMs: number): Promise<Recording[]> {
  await using pool = await startPool(subject);
  const unready = new Int32Array(new SharedArrayBuffer(4)).fill(readers);
  const workerData: ReaderData = { handle: pool.share(), subject, timedMs, unready };
  const file = new URL('../rate/reader-thread.js', import.meta.url);
  const replies = Array.from({ length: readers }, () => once(new Worker(file, { workerData }), 'message'));
  return (await Promise.all(replies)).map(([recording]) => recording);
}
