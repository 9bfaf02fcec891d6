// The pool as a service needs it. A pool's calls wait through lease trouble for seconds; a client is better served
// by a prompt 503, and another replica.
import { orAbort } from '../abort.js';
import { FlakepoolError, type IdPool, type PoolStats } from '../index.js';

const checkEveryMs = 100;
// A lease that lapsed only because the process was frozen is back within this many checks.
const toleratedChecks = 5;

export type ServedStats = PoolStats & { workerIdCount: number };

export class ServedPool {
  #pool: IdPool | undefined;
  #announce = (_pool: IdPool) => {};
  readonly #opened = new Promise<IdPool>((resolve) => {
    this.#announce = resolve;
  });
  /** Aborted while there has been no lease for too long. */
  #outage = new AbortController();
  #failedChecks = 0;
  readonly #timer = setInterval(() => this.#check(), checkEveryMs).unref();

  /** Until this is called there is no lease. */
  open(pool: IdPool): void {
    this.#pool = pool;
    this.#announce(pool);
    this.#check();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async take(count: number): Promise<BigUint64Array> {
    const pool = this.#pool ?? (await this.#whenOpened());
    return pool.take(count, { signal: this.#outage.signal });
  }

  async takeRuns(count: number): ReturnType<IdPool['takeRuns']> {
    const pool = this.#pool ?? (await this.#whenOpened());
    return pool.takeRuns(count, { signal: this.#outage.signal });
  }

  async ready(): Promise<void> {
    const pool = this.#pool ?? (await this.#whenOpened());
    return pool.ready({ signal: this.#outage.signal });
  }

  async stats(): Promise<ServedStats> {
    const pool = this.#pool ?? (await this.#whenOpened());
    return { ...pool.stats(), workerIdCount: pool.workerIds.length };
  }

  #whenOpened(): Promise<IdPool> {
    return orAbort(this.#opened, this.#outage.signal);
  }

  #check(): void {
    if ((this.#pool?.stats().leaseEndsAt ?? 0) > Date.now()) {
      this.#failedChecks = 0;
      if (this.#outage.signal.aborted) this.#outage = new AbortController();
    } else if (++this.#failedChecks === toleratedChecks) {
      const message = 'The service holds no lease on worker IDs, and its log says why. It keeps trying: ask again.';
      this.#outage.abort(new FlakepoolError('ERR_LEASE_EXPIRED', message));
    }
  }
}
