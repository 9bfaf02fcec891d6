// Whether a server keeps the writes that it acknowledges, as far as its settings show.
import { warningOf } from '../../errors.js';
import { monotonicMs } from '../../time.js';
import type { LeaseReply } from '../protocol/records.js';

/** What a store adds to each reply. It is empty for a server that keeps its writes, or refuses to show its settings. */
export type Durability = Pick<LeaseReply, 'mayForget' | 'cautions'>;

/** Settings can be changed, and a failover leads to a server with its own. */
const rereadAfterMs = 60_000;

export function notDurable(storeName: string, cause: string, remedy: string): Durability {
  const message = `${storeName} ${cause}, so it can lose a lease, and IDs may then repeat. ${remedy}`;
  return { mayForget: { cause, remedy }, cautions: [warningOf('store-not-durable', message)] };
}

/** Calls wait for `read` only until it has answered once, so that a renewal never does. */
export function watchDurability(read: () => Promise<Durability>): () => Promise<Durability> {
  let known: Durability | undefined;
  let readAtMs = 0;
  async function refresh(): Promise<Durability> {
    readAtMs = monotonicMs();
    known = await read();
    return known;
  }
  return async () => {
    if (known && monotonicMs() - readAtMs > rereadAfterMs) refresh().catch(() => {});
    return known ?? refresh();
  };
}
