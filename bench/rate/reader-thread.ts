// One of several threads that read the same pool.
import { parentPort, workerData } from 'node:worker_threads';
import { attachPool, type PoolHandle } from 'flakepool';
import { drawFor, record, warmUpMsFor } from './record.js';
import { type PoolSubject, sourceOf } from './subject.js';

export interface ReaderData {
  handle: PoolHandle;
  subject: PoolSubject;
  timedMs: number;
  /** One word: how many readers are not yet ready to be timed. */
  unready: Int32Array;
}

const { handle, subject, timedMs, unready }: ReaderData = workerData;

const recording = record(sourceOf(attachPool(handle), subject), timedMs, (source) => {
  drawFor(source, warmUpMsFor(timedMs));
  Atomics.sub(unready, 0, 1);
  while (Atomics.load(unready, 0) > 0) source.draw();
  return false;
});
parentPort?.postMessage(recording);
