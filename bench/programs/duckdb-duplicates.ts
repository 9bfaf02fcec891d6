// What a user of DuckDB would run in place of `verify`.
import { DuckDBInstance } from '@duckdb/node-api';

const duckdb = await (await DuckDBInstance.create()).connect();
const file = `'${process.argv[2].replaceAll("'", "''")}'`;
const repeated = await duckdb.runAndReadAll(`SELECT id FROM ${file} GROUP BY id HAVING count(*) > 1`);
process.exitCode = repeated.currentRowCount > 0 ? 1 : 0;
