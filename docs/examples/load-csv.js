// Gives each row of a CSV file an ID, and loads it into PostgreSQL by COPY. Run as many loaders at once as you like.
//
//   DATABASE_URL=postgres://localhost/shop node docs/examples/load-csv.js customers.csv
//
// Set FLAKEPOOL_STORE as for your application. The file has a header line, with the columns `name` and `city`.
import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { parse } from 'csv-parse';
import { createPool, storeLease } from 'flakepool';
import pg from 'pg';
import { from as copyFrom } from 'pg-copy-streams';

const batchSize = 10_000;
const [file] = process.argv.slice(2);
if (!file || !process.env.DATABASE_URL) {
  console.error('Usage: DATABASE_URL=postgres://… node load-csv.js FILE');
  process.exit(2);
}

const database = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// The lock is for two loaders that both find the table missing.
await database.query(`
  SELECT pg_advisory_xact_lock(hashtext('customers'));
  CREATE TABLE IF NOT EXISTS customers (id bigint PRIMARY KEY, name text NOT NULL, city text NOT NULL)`);

const startedAt = new Date();
const pool = await createPool({ workerIds: storeLease({ count: 1 }) });
const quote = (text) => `"${text.replaceAll('"', '""')}"`;

async function* stamp(rows) {
  let ids = [];
  let used = 0;
  let lines = '';
  for await (const { name, city } of rows) {
    if (used === ids.length) {
      if (lines) yield lines;
      [ids, used, lines] = [await pool.take(batchSize), 0, ''];
    }
    lines += `${ids[used++]},${quote(name)},${quote(city)}\n`;
  }
  if (lines) yield lines;
}

// COPY keeps this connection busy. The lease is renewed over a connection of its own.
const connection = await database.connect();
try {
  const copy = connection.query(copyFrom('COPY customers (id, name, city) FROM STDIN (FORMAT csv)'));
  await pipeline(createReadStream(file), parse({ columns: true, bom: true, skip_empty_lines: true }), stamp, copy);

  // IDs sort by time, so the primary key's index answers this.
  const firstId = pool.layout.minIdAt(startedAt);
  const { rows } = await database.query('SELECT count(*) FROM customers WHERE id >= $1', [firstId]);
  console.log(`Loaded ${copy.rowCount} rows. The table has ${rows[0].count} from ${startedAt.toISOString()} or later.`);
} finally {
  connection.release(true);
  await pool.close();
  await database.end();
}
