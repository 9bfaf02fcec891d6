// Lets other threads read from a pool.
import { invalidOption, show, typeTag } from '../checks.js';
import type { StoreAddress } from '../lease/protocol/records.js';
import { type Dispatcher, localDispatchers } from './dispatcher/dispatcher.js';
import { Control, type PoolMemory } from './memory/control.js';
import { RemoteDispatcher } from './reader/dispatcher-link.js';
import { createReader, type IdReader } from './reader/reader.js';
import { Supply } from './reader/supply.js';

declare const opaque: unique symbol;

/** Send it to a thread in `workerData`, a message or a piscina task, and open it there with `attachPool`. */
export interface PoolHandle {
  readonly [opaque]: true;
}

/** Raise this with any change to the shared memory's map: the two ends may be different releases. */
const handleVersion = 7;

interface Handle {
  readonly flakepoolHandle: number;
  readonly poolId: string;
  readonly memory: PoolMemory;
  readonly storeAddress: StoreAddress | undefined;
}

export function handleOf({ id, storeAddress }: Dispatcher, memory: PoolMemory): PoolHandle {
  return { flakepoolHandle: handleVersion, poolId: id, memory, storeAddress } satisfies Handle as unknown as PoolHandle;
}

/** A reader of its own for the pool that made `handle`. It needs no closing. */
export function attachPool(handle: PoolHandle): IdReader {
  const { flakepoolHandle, poolId, memory, storeAddress } = Object(handle) as Partial<Handle>;
  if (flakepoolHandle === undefined) {
    throw invalidOption(`attachPool takes the result of pool.share(), not ${show(handle)}.`);
  }
  if (flakepoolHandle !== handleVersion) {
    throw invalidOption('This handle comes from another release of flakepool. Use the same one in every thread.');
  }
  // A copy of the rings would hand out the same IDs again.
  if (!memory || typeTag(memory.control) !== 'SharedArrayBuffer') {
    throw invalidOption(
      'This handle has lost its shared memory, as happens in JSON or on the way to another process. Pass it to a ' +
        'thread of the same process; give each process a pool of its own.',
    );
  }
  const control = new Control(memory);
  const dispatcher = localDispatchers().get(poolId ?? '') ?? new RemoteDispatcher(control, storeAddress);
  return createReader(new Supply(control, dispatcher));
}
