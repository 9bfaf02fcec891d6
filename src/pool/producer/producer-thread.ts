// The file that piscina loads in each thread.
import { Control, type PoolMemory } from '../memory/control.js';
import { Producer } from './producer.js';

export interface ProducerTask {
  readonly memory: PoolMemory;
  readonly sliceIndex: number;
}

/** Prefetches one slice until the load ends or the pool closes. */
export default function prefetch({ memory, sliceIndex }: ProducerTask): void {
  const control = new Control(memory);
  new Producer(control, control.slices[sliceIndex]).run();
}
