// The pool as a service needs it. A pool's calls wait through lease trouble for seconds; a client is better served
// by a prompt 503, and another replica.
import { orAbort } from '../abort.js';
import { type CallOptions, FlakepoolError, type IdPool } from '../index.js';

const checkEveryMs = 100;
// A lease that lapsed only because the process was frozen is back within this many checks.
const toleratedChecks = 5;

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

  /** Waits for the pool. An outage aborts that wait, and the call that is given the `options`. */
  async use<Result>(call: (pool: IdPool, options: CallOptions) => Result | Promise<Result>): Promise<Result> {
    const pool = this.#pool ?? (await orAbort(this.#opened, this.#outage.signal));
    return call(pool, { signal: this.#outage.signal });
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
