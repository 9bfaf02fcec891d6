// What a user of DuckDB would run in place of `stamp`.
import { devNull } from 'node:os';
import { DuckDBInstance } from '@duckdb/node-api';

const [file, output = devNull] = process.argv.slice(2);
const text = (value: string) => `'${value.replaceAll("'", "''")}'`;
const format = file.endsWith('.jsonl') ? 'json' : 'csv';
const duckdb = await (await DuckDBInstance.create()).connect();
await duckdb.run(`
  COPY (SELECT row_number() OVER () AS id, * FROM ${text(file)})
  TO ${text(output)} (FORMAT ${format}, USE_TMP_FILE false)`);
