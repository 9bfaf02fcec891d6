import { join } from 'node:path';
import { eq, relations } from 'drizzle-orm';
import * as mysqlCore from 'drizzle-orm/mysql-core';
import { drizzle as overMysql } from 'drizzle-orm/mysql2';
import { drizzle as overPg } from 'drizzle-orm/node-postgres';
import * as pgCore from 'drizzle-orm/pg-core';
import { describe, expect, test } from 'vitest';
import { hasMariadb, hasMongo } from '../support/database-servers.js';
import { root, run, runCli } from '../support/process.js';
import { hasPostgres } from '../support/servers.js';
import { connect } from '../support/stores.js';
import { newMongo, newMysql, newPostgres, own, repeatsAround } from './databases.js';
import { blocksOf, makeProject, recipeOf, runAfterLapse, runIn, watched } from './recipes.js';

const project = (files, drizzleDir) => makeProject(process.env.FLAKEPOOL_STATE_DIR, files, drizzleDir);
const drizzleDirs = { 0.45: join(root, 'node_modules'), '1.0': join(root, 'extras/drizzle-1/node_modules') };

const stores = {
  PostgreSQL: { installed: hasPostgres, newUrl: newPostgres },
  MariaDB: { installed: hasMariadb, newUrl: newMysql },
  MongoDB: { installed: hasMongo, newUrl: newMongo },
};

const drizzle = recipeOf('Drizzle').replace(
  '// In use:',
  "await db.execute('CREATE TABLE orders (id bigint PRIMARY KEY, item text)');\n$&",
);
const kyselyOnMysql = recipeOf('Kysely')
  .replaceAll('PostgresDialect', 'MysqlDialect')
  .replace("pg from 'pg'", "mysql from 'mysql2'")
  .replace('new pg.Pool({ connectionString', 'mysql.createPool({ supportBigNumbers: true, bigNumberStrings: true, uri');

/** `transact` holds a connection while it runs a function. */
const recipes = {
  Drizzle: { code: drizzle, read: 'db.select().from(orders)', transact: 'db.transaction' },
  Kysely: { read: "db.selectFrom('orders').selectAll().execute()", transact: 'db.transaction().execute' },
  TypeORM: { read: 'db.manager.find(Order)', transact: 'db.transaction' },
  Sequelize: { read: 'Order.findAll()', transact: 'db.transaction', connections: 5, spare: 1 },
  Mongoose: { read: 'Order.find().lean()', store: 'MongoDB' },
};

async function setUp(store = 'PostgreSQL', drizzleDir = undefined) {
  const url = await stores[store].newUrl();
  return { dir: project({ 'ids.js': watched() }, drizzleDir), env: { DATABASE_URL: url, MONGODB_URL: url } };
}

async function afterLapse(orm, { code = recipeOf(orm), read, store, drizzleDir }) {
  const { dir, env } = await setUp(store, drizzleDir);
  return runAfterLapse(dir, code, read, env);
}

describe.concurrent('after the lease has lapsed, the recipe waits and keeps every digit', () => {
  for (const [orm, recipe] of [
    ...Object.entries(recipes),
    ['Drizzle 1.0', { ...recipes.Drizzle, drizzleDir: drizzleDirs['1.0'] }],
    ['Sequelize', { ...recipes.Sequelize, store: 'MariaDB' }],
    ['Kysely', { ...recipes.Kysely, code: kyselyOnMysql, store: 'MariaDB' }],
  ]) {
    const { store = 'PostgreSQL', spare = 0 } = recipe;
    test.skipIf(!stores[store].installed)(`${orm} on ${store}`, async () => {
      const { met, minted, read } = await afterLapse(orm, recipe);
      expect(met).toBe('ERR_LEASE_EXPIRED');
      // An upsert that finds its row leaves that row's ID as it was, and its own unused.
      expect(read).toEqual(minted.slice(0, 2).sort());
      expect(minted.length).toBeLessThanOrEqual(2 + spare);
    });
  }
});

describe.skipIf(!hasPostgres).concurrent('transactions that hold every connection get IDs after a freeze', () => {
  const crowdIn = ({ transact, connections = 10 }) => `await pool.ready();
      let begun = 0, met, thaw;
      const thawed = new Promise((resolve) => (thaw = resolve));
      const ids = await Promise.all(Array.from({ length: ${connections} }, () => ${transact}(async () => {
        if (++begun === ${connections}) thaw((met = watch.lapse()));
        await thawed;
        await pool.ready();
        return pool.next();
      })));`;
  const setupOf = (orm) => (recipes[orm].code ?? recipeOf(orm)).split('// In use:')[0];

  test.each(Object.entries(recipes).filter(([, { transact }]) => transact))('in %s', async (orm, recipe) => {
    const { dir, env } = await setUp();
    const result = await runIn(dir, setupOf(orm) + crowdIn(recipe), '[met, new Set(ids).size]', env);
    expect(result).toEqual(['ERR_LEASE_EXPIRED', recipe.connections ?? 10]);
  });

  test.each([
    ['Drizzle', 'db.$client'],
    ['TypeORM', 'db.driver.master'],
  ])('but not in %s if the lease has %s, and the error says why', async (orm, connections) => {
    const ids = watched(`workerIds: postgresLease(${connections}, { ttlMs: 500 }), timeoutMs: 4000`);
    const code = setupOf(orm).replace(/import \{ pool \}.*/, '') + ids + crowdIn(recipes[orm]).replace('watch.', '');
    await expect(runIn(project({ 'ids.js': '' }), code, 'null', { DATABASE_URL: await newPostgres() })).rejects.toThrow(
      /every connection of its pg.Pool is in use/,
    );
  });
});

describe.skipIf(!hasPostgres).concurrent('backfills repeat no ID after a migration by', () => {
  const [config, recipe] = blocksOf('Drizzle');
  /** Gives what it printed. */
  async function push(version, url, config, schema = recipe.split('// In use:')[0]) {
    const cwd = project({ 'drizzle.config.ts': config, 'schema.js': schema }, drizzleDirs[version]);
    const kit = join(drizzleDirs[version], '.bin/drizzle-kit');
    const { stdout, stderr } = await run(process.execPath, [kit, 'push', '--force'], {
      cwd,
      env: { DATABASE_URL: url },
    });
    return stdout + stderr;
  }
  async function withFunction() {
    const url = await newPostgres();
    const { client } = own(connect.pg(url));
    await client.query((await runCli(['sql', '--worker-ids', '1', '--store', url])).stdout);
    return { url, client };
  }

  test.each(Object.keys(drizzleDirs))(
    'drizzle-kit %s push, which keeps flakepool_id() as a default',
    async (version) => {
      const { url, client } = await withFunction();
      const schema = `import { sql } from 'drizzle-orm';
      ${recipe.split('// In use:')[0].replace('$defaultFn(() => pool.next())', 'default(sql`flakepool_id()`)')}`;
      const migrate = async () => expect(await push(version, url, config, schema)).toContain('Changes applied');
      expect(await repeatsAround(url, migrate)).toBe(0);
      const { rows } = await client.query('INSERT INTO orders DEFAULT VALUES RETURNING id');
      expect(rows).toEqual([{ id: expect.stringMatching(/^\d{19}$/) }]);
    },
  );

  test('drizzle-kit 1.0 push without its schemaFilter, which fails at its first DROP', async () => {
    const { url, client } = await withFunction();
    expect(await push('1.0', url, config.replace(/.*schemaFilter.*/, ''))).toMatch(/cannot drop sequence/);
    const { rows } = await client.query('SELECT count(*)::int, flakepool_id() > 0 AS mints FROM pg_sequences');
    expect(rows).toEqual([{ count: 5, mints: true }]);
  });

  test('but not drizzle-kit push without its tablesFilter', async () => {
    const url = await newPostgres();
    const unfiltered = config.replace(/.*tablesFilter.*/, '');
    // With a table of its own to make, it would ask whether that is one of flakepool's under a new name.
    await push('0.45', url, unfiltered);
    expect(await repeatsAround(url, () => push('0.45', url, unfiltered))).toBe(1000);
  });

  test.each([
    ['TypeORM', 'db.synchronize()'],
    ['Sequelize', 'db.sync({ force: true })'],
    [
      'Kysely',
      `import('kysely').then(({ Migrator }) => new Migrator({ db, provider: {
        getMigrations: async () => ({ first: { up: (db) => db.schema.dropTable('orders').execute() } }),
      } }).migrateToLatest()).then(({ error }) => error && Promise.reject(error))`,
    ],
  ])('%s', async (orm, migration) => {
    const { dir, env } = await setUp();
    const code = `${recipeOf(orm).split('// In use:')[0]} await ${migration};`;
    expect(await repeatsAround(env.DATABASE_URL, () => runIn(dir, code, 'null', env))).toBe(0);
  });
});

describe.concurrent('what the manual says is true', () => {
  test.skipIf(!hasPostgres)('Drizzle fails without ready()', async () => {
    const code = drizzle.replace('await pool.ready();', '');
    await expect(afterLapse('Drizzle', { ...recipes.Drizzle, code })).rejects.toThrow(/ERR_LEASE_EXPIRED/);
  });

  test.skipIf(!hasPostgres)("TypeORM's upsert gives a new row an ID, and leaves an old row's alone", async () => {
    const code = `${recipeOf('TypeORM')}
      for (const item of ['egg', 'tea']) await db.manager.upsert(Order, { item }, ['item']);`;
    const { minted, read } = await afterLapse('TypeORM', { ...recipes.TypeORM, code });
    expect([read, minted.length]).toEqual([minted.slice(0, 3), 4]);
  });

  for (const store of ['PostgreSQL', 'MariaDB']) {
    const sequelizeWith = (...change) =>
      afterLapse('Sequelize', { ...recipes.Sequelize, store, code: recipeOf('Sequelize').replace(...change) });

    test.skipIf(!stores[store].installed)(`Sequelize's upsert on ${store} needs an ID, and fields`, async () => {
      await expect(sequelizeWith('Order.create', 'Order.upsert')).rejects.toThrow(/\bid\b/);
      const withoutFields = sequelizeWith(", { fields: ['item'] }", '');
      if (store === 'PostgreSQL') await expect(withoutFields).rejects.toThrow(/item must be unique/);
      else expect((await withoutFields).read).toEqual((await withoutFields).minted.slice(1, 3));
      const inserted = await sequelizeWith("item: 'tea' }, {", "item: 'egg' }, {");
      expect(inserted.read).toEqual(inserted.minted);
    });

    test.skipIf(!stores[store].installed)(
      `Sequelize's upsert on ${store}: what it returns, and the real ID`,
      async () => {
        const { dir, env } = await setUp(store);
        const code = recipeOf('Sequelize').replace('await Order.upsert', 'const [returned] = $&');
        const [returned, reread, [real, , unused]] = await runIn(dir, code, '[returned.id, id, watch.minted]', env);
        expect([returned, reread]).toEqual([store === 'MariaDB' ? unused : real, real]);
      },
    );
  }

  const id = 2136444928460902977n;

  test.skipIf(!hasMariadb)('Drizzle on mysql2 keeps an ID only with supportBigNumbers', async () => {
    const url = await newMysql();
    const orders = mysqlCore.mysqlTable('orders', { id: mysqlCore.bigint({ mode: 'bigint' }) });
    const [plain, exact] = [{}, { supportBigNumbers: true }].map((options) =>
      overMysql(own(connect.mysql2(url, options)).client),
    );
    await plain.execute(`CREATE TABLE orders AS SELECT ${id} AS id`);
    expect(await plain.select().from(orders)).not.toEqual([{ id }]);
    expect(await exact.select().from(orders)).toEqual([{ id }]);
  });

  test.skipIf(!hasPostgres)("Drizzle's with changes an ID, and a join keeps it", async () => {
    const [orders, items] = ['orders', 'items'].map((name) =>
      pgCore.pgTable(name, { id: pgCore.bigint({ mode: 'bigint' }) }),
    );
    const related = relations(orders, ({ one }) => ({
      item: one(items, { fields: [orders.id], references: [items.id] }),
    }));
    const { client } = own(connect.pg(await newPostgres()));
    const db = overPg(client, { schema: { orders, items, related } });
    await client.query(`CREATE TABLE orders AS SELECT ${id} AS id; CREATE TABLE items AS TABLE orders`);
    expect((await db.query.orders.findFirst({ with: { item: true } })).item.id).not.toBe(id);
    expect(await db.select().from(orders).innerJoin(items, eq(orders.id, items.id))).toEqual([
      { orders: { id }, items: { id } },
    ]);
  });

  test.skipIf(!hasPostgres)("Drizzle 1.0's with keeps an ID, and mode: 'number' changes it", async () => {
    const code = `import { defineRelations } from 'drizzle-orm';
      import { drizzle } from 'drizzle-orm/node-postgres';
      import { bigint, pgTable } from 'drizzle-orm/pg-core';
      const tableOf = (name, mode) => pgTable(name, { id: bigint({ mode }) });
      const relations = defineRelations({ orders: tableOf('orders', 'bigint'), items: tableOf('items', 'bigint') }, (r) => ({
        orders: { item: r.one.items({ from: r.orders.id, to: r.items.id }) },
      }));
      const db = drizzle(process.env.DATABASE_URL, { relations });
      await db.execute('CREATE TABLE orders AS SELECT ${id} AS id; CREATE TABLE items AS TABLE orders');
      const { item } = await db.query.orders.findFirst({ with: { item: true } });
      const [row] = await db.select().from(tableOf('orders', 'number'));`;
    const { dir, env } = await setUp('PostgreSQL', drizzleDirs['1.0']);
    expect(await runIn(dir, code, '[item.id, row.id]', env)).toEqual([String(id), Number(id)]);
  });
});
