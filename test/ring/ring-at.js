import { allocateRing } from '../../dist/ring/ring.js';

/** The memory of an empty ring whose two cursors start at `cursor`, which may be near their wrap. */
export function ringAt(cursor, capacity, vectors) {
  const memory = allocateRing(capacity, vectors);
  const header = new BigUint64Array(memory.buffer);
  header[0] = header[16] = cursor;
  return memory;
}
