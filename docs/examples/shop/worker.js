// The shop's queue worker, which makes an invoice for each order. api.js says how to run it.
import { setTimeout as sleep } from 'node:timers/promises';
import { app, db, pool, serve } from './service.js';

const batchSize = 100;

/**
 * Returns the number of jobs done. One statement removes the jobs and stores their invoices, so a kill cannot lose or
 * repeat a job.
 */
async function doJobs() {
  // IDs that find no job are thrown away, which costs nothing.
  const ids = await pool.takeStrings(batchSize);
  const { rowCount } = await db.query(
    `WITH due AS MATERIALIZED (SELECT order_id FROM jobs ORDER BY order_id LIMIT $2 FOR UPDATE SKIP LOCKED),
       done AS (DELETE FROM jobs USING due WHERE jobs.order_id = due.order_id RETURNING due.order_id)
     INSERT INTO invoices SELECT ($1::bigint[])[row_number() OVER (ORDER BY order_id)], order_id FROM done`,
    [ids, batchSize],
  );
  return rowCount;
}

let isStopping = false;
async function work() {
  while (!isStopping) {
    try {
      if ((await doJobs()) < batchSize) await sleep(200);
    } catch (error) {
      // The jobs are still in the queue.
      app.log.error(error);
      await sleep(1000);
    }
  }
}

let working;
await serve(async () => {
  isStopping = true;
  await working;
});
working = work();
