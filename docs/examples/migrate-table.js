// Copies `legacy_orders` into `orders`, and gives each row an ID that carries its `created_at`. Several loaders can
// share the work while the application goes on inserting. If a loader is stopped, run it again.
// A run copies only the span of time that the old table has when the run starts. So when the application has stopped
// writing to the old table, run each loader once more.
//
//   export DATABASE_URL=postgres://localhost/shop
//   export FLAKEPOOL_STORE="$DATABASE_URL"   # or whichever store the application's pools use
//   node docs/examples/migrate-table.js 1/2 &
//   node docs/examples/migrate-table.js 2/2
//
// The tables:
//   legacy_orders (legacy_id integer PRIMARY KEY, created_at timestamptz NOT NULL, item text)
//   orders (id bigint PRIMARY KEY, legacy_id integer UNIQUE, created_at timestamptz NOT NULL, item text)
import { createBackfill, storeLease } from 'flakepool';
import pg from 'pg';

const [part, parts] = (process.argv[2] ?? '').split('/').map(Number);
if (!(part >= 1 && part <= parts) || !process.env.DATABASE_URL || !process.env.FLAKEPOOL_STORE) {
  console.error('Usage: DATABASE_URL=postgres://… FLAKEPOOL_STORE=URL node migrate-table.js PART/PARTS');
  process.exit(2);
}

const database = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const createdMs = 'floor(extract(epoch FROM created_at) * 1000)::float8';
// `legacy_id` marks the rows that are done, so they keep their IDs when a loader is run again.
const rowsToDo = `legacy_orders AS old WHERE abs(legacy_id % ${parts}) = ${part - 1}
  AND NOT EXISTS (SELECT FROM orders WHERE legacy_id = old.legacy_id)`;

const ask = async (sql, ...values) => (await database.query(sql, values)).rows;

async function migrate() {
  const [span] = await ask(
    `SELECT min(${createdMs}), max(${createdMs}) FROM ${rowsToDo} AND ${createdMs} <= $1`,
    Date.now(),
  );
  if (span.min === null) return 0;
  const backfill = await createBackfill({
    // This must be the store of the application's pools.
    workerIds: storeLease(),
    from: span.min,
    // The extra second is room for the latest rows to move into, if there are thousands of them.
    to: Math.min(span.max + 1000, Date.now()),
  });

  let copied = 0;
  for (let after = Number.MIN_SAFE_INTEGER; ; ) {
    const rows = await ask(
      `SELECT legacy_id, ${createdMs} AS ms FROM ${rowsToDo} AND ${createdMs} BETWEEN $1 AND $2
       AND legacy_id > $3::bigint ORDER BY legacy_id LIMIT 5000`,
      span.min,
      span.max,
      after,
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

try {
  console.log(`Copied ${await migrate()} rows.`);
  const [{ count }] = await ask(`SELECT count(*)::integer FROM ${rowsToDo}`);
  if (count > 0) console.log(`${count} more have arrived, or lie in the future. Run this part again later.`);
} finally {
  await database.end();
}
