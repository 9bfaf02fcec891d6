// Runs docs/examples/spark-ids.py on a real Spark, which is too large for CI. After `npm run build`:
//
//   micromamba create --yes --prefix DIR --channel conda-forge pyspark openjdk=17
//   micromamba run --prefix DIR node test/spark/run.js
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { startService } from '../server/service.js';
import { root, run } from '../support/process.js';

const dir = mkdtempSync(join(tmpdir(), 'flakepool-spark-'));
process.env.FLAKEPOOL_STATE_DIR = dir;
process.env.FLAKEPOOL_STORE = 'host:';
const env = { FLAKEPOOL_TOKEN: 'secret', SPARK_LOCAL_IP: '127.0.0.1' };
const example = join(root, 'docs/examples/spark-ids.py');
const timeout = 600_000;

async function succeed(program, ...args) {
  const { code, stdout, stderr } = await run(program, args, { cwd: dir, env, timeout });
  assert.equal(code, 0, stderr.slice(-4000) + stdout.slice(-4000));
  return stdout;
}

const service = await startService([], env, [], { timeout });
try {
  const rows = Number(await succeed('python', join(root, 'test/spark/check.py'), example, service.url, dir));
  const metrics = await service.get('/metrics', { headers: { Authorization: `Bearer ${env.FLAKEPOOL_TOKEN}` } });
  const lost = Number(/^flakepool_ids_issued_total (\d+)$/m.exec(await metrics.text())[1]) - rows;
  assert.ok(lost > 0, 'the task that failed had been given no IDs');

  assert.match(await succeed('spark-submit', example, service.url, 'input', 'plain'), RegExp(`${rows} rows have IDs`));
  const duckdb = await (await DuckDBInstance.create()).connect();
  const both = `read_parquet(['${dir}/retried/*.parquet', '${dir}/plain/*.parquet'])`;
  const counts = await duckdb.runAndReadAll(`SELECT count(*), count(DISTINCT id) FROM ${both}`);
  assert.deepEqual(counts.getRows()[0].map(Number), [2 * rows, 2 * rows]);
  console.log(`Two jobs gave ${2 * rows} rows as many different IDs. The task that failed left a gap of ${lost}.`);
} finally {
  await service.stop();
  rmSync(dir, { recursive: true, force: true });
}
