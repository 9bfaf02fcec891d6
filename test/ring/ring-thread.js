// A counting writer or a checking reader on a ring, as `workerData.role` says.
import { parentPort, workerData } from 'node:worker_threads';
import { Ring } from '../../dist/ring/ring.js';
import { seeded } from '../support/random.js';
import { Runs } from '../support/runs.js';

const { role, memory, seed, first, total, done } = workerData;
const ring = new Ring(memory);
const random = seeded(seed);
const rest = () => Atomics.wait(done, 1, 0, 0.01);

if (role === 'writer') {
  for (let written = 0; written < total; ) {
    const count = Math.min(random.between(1, ring.capacity), ring.capacity - ring.size(), total - written);
    if (count === 0) rest();
    else ring.push(first + BigInt(written), count);
    written += count;
  }
  Atomics.store(done, 0, 1);
  parentPort.postMessage([]);
} else {
  const runs = new Runs();
  const target = new BigUint64Array(ring.capacity + 3);
  while (Atomics.load(done, 0) === 0 || ring.size() > 0) {
    const most = random.between(1, random.pick([3, ring.capacity]));
    const count = ring.consume(target, 3, most, 2n ** 64n);
    if (count === 0) rest();
    runs.addAll(target.subarray(3, 3 + count));
  }
  parentPort.postMessage(runs.list);
}
