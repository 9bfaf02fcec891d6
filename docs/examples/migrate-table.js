// Copies `legacy_orders` into `orders`, and gives each row an ID that carries its `created_at`. Loaders share the work
// as parts, while the application goes on inserting. A loader that was stopped can simply be run again.
//
//   export DATABASE_URL=postgres://localhost/shop
//   node docs/examples/migrate-table.js 1/2 &
//   node docs/examples/migrate-table.js 2/2
//
// The tables:
//   legacy_orders (legacy_id integer PRIMARY KEY, created_at timestamptz NOT NULL, item text)
//   orders (id bigint PRIMARY KEY, legacy_id integer UNIQUE, created_at timestamptz NOT NULL, item text)
import { createBackfill, postgresLease } from 'flakepool';
import pg from 'pg';

const [part, parts] = (process.argv[2] ?? '').split('/').map(Number);
if (!(part >= 1 && part <= parts) || !process.env.DATABASE_URL) {
  console.error('Usage: DATABASE_URL=postgres://… node migrate-table.js PART/PARTS');
  process.exit(2);
}

const database = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const createdMs = 'floor(extract(epoch FROM created_at) * 1000)::float8';
// `legacy_id` marks the rows that are done, so they keep their IDs when a loader is run again.
const rowsToDo = `legacy_orders AS old WHERE abs(legacy_id % ${parts}) = ${part - 1}
  AND NOT EXISTS (SELECT FROM orders WHERE legacy_id = old.legacy_id)`;

async function migrate() {
  const [span] = (await database.query(`SELECT min(${createdMs}), max(${createdMs}) FROM ${rowsToDo}`)).rows;
  if (span.min === null) return 0;
  const backfill = await createBackfill({
    // The application's pools lease among '0-999', in this same database.
    workerIds: postgresLease(database, { among: '1000-1023' }),
    from: span.min,
    // The extra second is room for the latest rows to move into, if there are thousands of them.
    to: Math.min(span.max + 1000, Date.now()),
  });

  let copied = 0;
  for (let after = Number.MIN_SAFE_INTEGER; ; ) {
    const { rows } = await database.query(
      `SELECT legacy_id, ${createdMs} AS ms FROM ${rowsToDo} AND legacy_id > $1::bigint ORDER BY legacy_id LIMIT 5000`,
      [after],
    );
    if (rows.length === 0) return copied;
    const { rowCount } = await database.query(
      `INSERT INTO orders (id, legacy_id, created_at, item)
       SELECT id, legacy_id, created_at, item
       FROM unnest($1::bigint[], $2::integer[]) AS stamped (id, legacy_id) JOIN legacy_orders USING (legacy_id)
       ON CONFLICT (legacy_id) DO NOTHING`,
      [rows.map((row) => backfill.at(row.ms)), rows.map((row) => row.legacy_id)],
    );
    copied += rowCount;
    after = rows.at(-1).legacy_id;
  }
}

console.log(`Copied ${await migrate().finally(() => database.end())} rows.`);
