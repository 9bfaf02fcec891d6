// Whether a server keeps the writes that it acknowledges, as far as its settings show.
import { warningOf } from '../../errors.js';
import { monotonicMs } from '../../time.js';
import type { Forgetfulness, LeaseReply } from '../protocol/records.js';

/** Takes on trust what the server refuses to show. Rejects if the server gives no answer. */
export type ReadDurability = () => Promise<Forgetfulness | undefined>;

/** Settings can be changed, and a failover leads to a server with its own. */
const rereadAfterMs = 60_000;

export class DurabilityWatch {
  readonly #storeName: string;
  readonly #read: ReadDurability;
  #mayForget: Forgetfulness | undefined;
  #readAtMs: number | undefined;
  #hasWarned = false;

  constructor(storeName: string, read: ReadDurability) {
    this.#storeName = storeName;
    this.#read = read;
  }

  /** What to add to a reply. Only the first waits for the settings, so that a renewal never does. */
  async report(): Promise<Pick<LeaseReply, 'mayForget' | 'cautions'>> {
    if (this.#readAtMs === undefined) await this.#refresh();
    else if (monotonicMs() - this.#readAtMs > rereadAfterMs) this.#refresh().catch(() => {});
    const mayForget = this.#mayForget;
    if (!mayForget) return {};
    if (this.#hasWarned) return { mayForget };
    this.#hasWarned = true;
    const message = `${this.#storeName} ${mayForget.cause}, so it can lose a lease, and IDs may then repeat.`;
    return { mayForget, cautions: [warningOf('store-not-durable', `${message} ${mayForget.remedy}`)] };
  }

  async #refresh(): Promise<void> {
    this.#readAtMs &&= monotonicMs();
    this.#mayForget = await this.#read();
    this.#readAtMs = monotonicMs();
  }
}
