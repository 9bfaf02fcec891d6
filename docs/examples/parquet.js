// Gives the rows of a Parquet file IDs, or checks those that it has. DuckDB reads and writes the file.
//
//   npm install @duckdb/node-api
//   node docs/examples/parquet.js stamp orders.parquet keyed.parquet [--time-column created_at] [flags of stamp]
//   node docs/examples/parquet.js verify keyed.parquet id [flags of verify]
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { DuckDBInstance } from '@duckdb/node-api';

const [command, file, target, ...flags] = process.argv.slice(2);
if (!['stamp', 'verify'].includes(command) || !target) {
  console.error('Usage: node parquet.js stamp FILE OUTPUT [flags] | verify FILE COLUMN [flags]');
  process.exit(2);
}

const cli = join(createRequire(import.meta.url).resolve('flakepool/package.json'), '../dist/bundle/cli.js');
function flakepool(...args) {
  const { status } = spawnSync(process.execPath, [cli, ...args], { stdio: 'inherit' });
  if (status !== 0) process.exit(status ?? 1);
}

const dir = mkdtempSync(join(tmpdir(), 'parquet-'));
process.on('exit', () => rmSync(dir, { recursive: true }));
const csv = join(dir, 'rows.csv');
const duckdb = await (await DuckDBInstance.create()).connect();
const text = (value) => `'${value.replaceAll("'", "''")}'`;
const name = (value) => `"${value.replaceAll('"', '""')}"`;
const rows = `read_parquet(${text(file)})`;

// Only one column passes through CSV, so the others keep their types. DuckDB keeps the order of the rows, also across
// the files of a pattern such as 'parts/*.parquet'.
async function exportColumn(column) {
  await duckdb.run(`COPY (SELECT 0 AS flakepool_row${column ? `, ${name(column)}` : ''} FROM ${rows}) TO ${text(csv)}`);
}

if (command === 'verify') {
  await exportColumn(target);
  flakepool('verify', csv, '--column', '2', '--header-line', '1', ...flags);
} else {
  const options = { column: { type: 'string', default: 'id' }, 'time-column': { type: 'string' } };
  const { column: key, 'time-column': time } = parseArgs({ args: flags, options, strict: false }).values;
  const columns = (await duckdb.runAndReadAll(`SELECT * FROM ${rows} LIMIT 0`)).columnNames();
  if (columns.some((column) => column.toLowerCase() === key.toLowerCase())) {
    throw new Error(`${file} already has a column ${key}. Give the new one another name with --column.`);
  }
  await exportColumn(time);
  flakepool('stamp', csv, '-o', csv, ...flags);
  await duckdb.run(`
    COPY (
      SELECT keys.${name(key)}, rows.*
      FROM ${rows} AS rows
      POSITIONAL JOIN read_csv(${text(csv)}, header = true, types = {${text(key)}: 'BIGINT'}) AS keys
    ) TO ${text(target)} (FORMAT parquet)`);
}
