import { eq, relations } from 'drizzle-orm';
import * as mysqlCore from 'drizzle-orm/mysql-core';
import { drizzle as overMysql } from 'drizzle-orm/mysql2';
import { drizzle as overPg } from 'drizzle-orm/node-postgres';
import * as pgCore from 'drizzle-orm/pg-core';
import { afterAll, describe, expect, test } from 'vitest';
import { hasMariadb, hasMongo, newMysqlDatabase, startMariadb, startMongo } from '../support/database-servers.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { connect, ownerUntil } from '../support/stores.js';
import { recipeOf, runAfterLapse } from './recipes.js';

const own = ownerUntil(afterAll);
const servers = new Map();
async function serverOf(start) {
  if (!servers.has(start)) servers.set(start, own(await start()));
  return servers.get(start);
}

let databases = 0;
const newDatabase = {
  async DATABASE_URL(name) {
    const { url } = await serverOf(startPostgres);
    await own(connect.pg(url)).client.query(`CREATE DATABASE ${name}`);
    return new URL(name, url).href;
  },
  MYSQL_URL: async (name) => newMysqlDatabase(await serverOf(startMariadb), name),
  MONGODB_URL: async (name) => new URL(name, (await serverOf(startMongo)).url).href,
};

async function run(code) {
  const [variable] = /\w+_URL/.exec(code);
  return runAfterLapse(code, { env: { [variable]: await newDatabase[variable](`recipe_${databases++}`) } });
}

function expectExact({ met, minted, read }) {
  expect(met).toBe('ERR_LEASE_EXPIRED');
  expect(read).toEqual(minted);
  expect(read).toHaveLength(2);
}

describe('after the lease has lapsed, the recipe waits and keeps every digit', () => {
  for (const [orm, installed] of Object.entries({
    Drizzle: hasPostgres,
    TypeORM: hasPostgres,
    Sequelize: hasMariadb,
    Mongoose: hasMongo,
  })) {
    test.skipIf(!installed)(orm, async () => expectExact(await run(recipeOf(orm))));
  }

  test.skipIf(!hasPostgres)('Sequelize on PostgreSQL', async () => {
    const code = recipeOf('Sequelize')
      .replaceAll('mysqlLease', 'postgresLease')
      .replace("mysql from 'mysql2/promise'", "pg from 'pg'")
      .replace(/mysql\.createPool\((.*)\)/, 'new pg.Pool({ connectionString: $1 })')
      .replaceAll('MYSQL_URL', 'DATABASE_URL');
    expectExact(await run(code));
  });
});

describe("the manual's warnings are true", () => {
  test.skipIf(!hasPostgres)('Drizzle fails without ready()', async () => {
    await expect(run(recipeOf('Drizzle').replace('await pool.ready();', ''))).rejects.toThrow(/ERR_LEASE_EXPIRED/);
  });

  test.skipIf(!hasMariadb)("Sequelize's upsert ignores the hook's ID", async () => {
    await expect(run(recipeOf('Sequelize').replace('Order.create', 'Order.upsert'))).rejects.toThrow(/'id'/);
  });

  const id = 2136444928460902977n;

  test.skipIf(!hasMariadb)('Drizzle on mysql2 keeps an ID only with supportBigNumbers', async () => {
    const url = await newDatabase.MYSQL_URL('drizzle');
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
    const { client } = own(connect.pg(await newDatabase.DATABASE_URL('drizzle')));
    const db = overPg(client, { schema: { orders, items, related } });
    await client.query(`CREATE TABLE orders AS SELECT ${id} AS id; CREATE TABLE items AS TABLE orders`);
    expect((await db.query.orders.findFirst({ with: { item: true } })).item.id).not.toBe(id);
    expect(await db.select().from(orders).innerJoin(items, eq(orders.id, items.id))).toEqual([
      { orders: { id }, items: { id } },
    ]);
  });
});
