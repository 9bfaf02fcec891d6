// The file that piscina loads in each thread.
import { Control, type PoolMemory } from '../memory/control.js';
import { StandIn, type StandInTask } from './lease-renewal.js';
import { Producer } from './producer.js';

export interface ProducerTask {
  readonly memory: PoolMemory;
  readonly sliceIndex: number;
  readonly standIn: StandInTask | undefined;
}

export default function produce({ memory, sliceIndex, standIn }: ProducerTask): void {
  const control = new Control(memory);
  const slice = control.slices[sliceIndex];
  const producer = new Producer(control, slice, standIn && new StandIn(control, standIn));
  // A running task would keep the process alive, so the loop starts after this one has returned.
  setImmediate(() => {
    try {
      producer.run();
    } finally {
      // The dispatcher's thread may be blocked in a call, and hear of our end in no other way.
      if (slice.state() === 'running') slice.setState('stopped');
      control.announce();
    }
  });
}
