// Gives new keys to a parent and a child table, and rewrites the child's foreign key. DuckDB does the join.
//
//   npm install @duckdb/node-api
//   node docs/examples/rekey-tables.js customers.csv orders.csv keyed [flags of stamp, such as --time-column created_at]
//
// Both files have their old key in `id`, and the orders have `customer_id`. The files in keyed/ keep it as `old_id`.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';

const [customers, orders, outputDir, ...flags] = process.argv.slice(2);
if (!outputDir) {
  console.error('Usage: node rekey-tables.js CUSTOMERS ORDERS DIRECTORY [flags]');
  process.exit(2);
}

const dir = mkdtempSync(join(tmpdir(), 'rekey-'));
process.on('exit', () => rmSync(dir, { recursive: true }));

// Both files go in one run, because each run with --time-column uses up a worker ID.
const cli = join(createRequire(import.meta.url).resolve('flakepool/package.json'), '../dist/bundle/cli.js');
const args = ['stamp', customers, orders, '--output-dir', dir, '--column', 'new_id', ...flags];
const { status } = spawnSync(process.execPath, [cli, ...args], { stdio: 'inherit' });
if (status !== 0) process.exit(status ?? 1);

const duckdb = await (await DuckDBInstance.create()).connect();
const text = (value) => `'${value.replaceAll("'", "''")}'`;
// Every column is read as text, so that no value changes its spelling, and "" does not become a null.
const stamped = (file) =>
  `read_csv(${text(join(dir, basename(file)))}, header = true, all_varchar = true, allow_quoted_nulls = false)`;
await duckdb.run(`CREATE VIEW customers AS FROM ${stamped(customers)}; CREATE VIEW orders AS FROM ${stamped(orders)}`);

// An order with no customer would lose its link, and a repeated key would repeat orders in the join.
const faults = await duckdb.runAndReadAll(`
  SELECT 'Several customers have the id ' || id FROM customers WHERE id NOT NULL GROUP BY id HAVING count(*) > 1
  UNION ALL
  SELECT 'No customer has the id ' || customer_id FROM orders ANTI JOIN customers ON customer_id = customers.id
  WHERE customer_id <> ''
  LIMIT 10`);
if (faults.currentRowCount > 0) {
  console.error(faults.getRows().join('\n'));
  process.exit(1);
}

mkdirSync(outputDir, { recursive: true });
await duckdb.run(`
  COPY (SELECT new_id AS id, id AS old_id, * EXCLUDE (new_id, id) FROM customers)
  TO ${text(join(outputDir, basename(customers)))} (FORMAT csv);
  COPY (
    SELECT orders.new_id AS id, orders.id AS old_id, orders.* EXCLUDE (new_id, id) REPLACE (customers.new_id AS customer_id)
    FROM orders LEFT JOIN customers ON customer_id = customers.id
    ORDER BY orders.new_id::BIGINT
  ) TO ${text(join(outputDir, basename(orders)))} (FORMAT csv)`);
