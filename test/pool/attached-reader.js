// Reads from a shared pool until told to stop, and posts its IDs in lots.
import { parentPort, workerData } from 'node:worker_threads';
import { attachPool } from '../../dist/index.js';
import { seeded } from '../support/random.js';
import { Runs } from '../support/runs.js';
import { writtenOut } from './runs.js';

const { handle, seed, stop, progress } = workerData;
const reader = attachPool(handle);
const random = seeded(seed);
const runs = new Runs();

while (Atomics.load(stop, 0) === 0) {
  const size = random.between(1, 50_000);
  if (random.chance(0.5)) runs.addAll(reader.fill(new BigUint64Array(size)));
  else if (size % 3 === 0) runs.addAll(writtenOut(await reader.takeRuns(size)));
  else if (size % 2) runs.addAll(await reader.take(size));
  else for (let left = size % 500; left >= 0; left--) runs.add(reader.next());
  // The last run stays, so that the next ID is checked against it.
  parentPort.postMessage(runs.list.splice(0, runs.list.length - 1));
  Atomics.add(progress, 0, 1);
}
parentPort.postMessage(runs.list);
