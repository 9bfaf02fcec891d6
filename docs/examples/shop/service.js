// What api.js and worker.js share: the pool of IDs, the database, metrics, readiness and shutdown.
import Fastify from 'fastify';
import { getPool } from 'flakepool';
import pg from 'pg';
import { Counter, Gauge, register } from 'prom-client';

export const app = Fastify({ logger: { level: 'warn' } });

export const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
db.on('error', (error) => app.log.error(error));

// Alert when this rises. Page someone for the reason "writes-lost".
const warnings = new Counter({ name: 'flakepool_warnings_total', help: 'Warnings.', labelNames: ['reason'] });
// Prometheus sees no increase in a series that first appears at 1.
warnings.inc({ reason: 'writes-lost' }, 0);

// The pool leases from FLAKEPOOL_STORE, which gives each process worker IDs of its own.
export const pool = getPool({
  onWarning(warning) {
    warnings.inc({ reason: warning.reason });
    app.log.warn(warning);
  },
});

// Alert when this runs low: it is how long this process can mint if the store stays down.
new Gauge({
  name: 'flakepool_lease_seconds_left',
  help: 'Time until the lease ends.',
  collect() {
    this.set(Math.max((pool.stats().leaseEndsAt ?? 0) - Date.now(), 0) / 1000);
  },
});
app.get('/metrics', async (_request, reply) => reply.type(register.contentType).send(await register.metrics()));

// Readiness must not ask the pool, or an outage of the store would put every replica out of service, even for reads.
app.get('/readyz', async () => 'ok');

/** Listens until SIGTERM or Ctrl-C. `finishWork` resolves when nothing outside a request needs IDs any more. */
export async function serve(finishWork = async () => {}) {
  // A process that cannot get a lease fails here, and never becomes ready.
  await pool.ready();
  let isStopping = false;
  async function stop() {
    if (isStopping) return;
    isStopping = true;
    await Promise.all([app.close(), finishWork()]);
    // Closing comes after the last request and job, and frees the worker IDs for the next process.
    await pool.close();
    await db.end();
  }
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, stop);
  const { HOST: host = '127.0.0.1', PORT: port = 3000 } = process.env;
  console.log(`Listening on ${await app.listen({ host, port: Number(port) })}`);
}
