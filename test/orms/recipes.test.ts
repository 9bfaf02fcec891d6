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

  test.skipIf(!hasPostgres)('Sequelize on PostgreSQL, with no dialectOptions', async () => {
    const code = recipeOf('Sequelize')
      .replaceAll('mysqlLease', 'postgresLease')
      .replace("mysql from 'mysql2/promise'", "pg from 'pg'")
      .replace(/mysql\.createPool\((.*)\)/, 'new pg.Pool({ connectionString: $1 })')
      .replace(/dialectOptions.*/, '')
      .replaceAll('MYSQL_URL', 'DATABASE_URL');
    expectExact(await run(code));
  });
});

describe("the manual's warnings are true", () => {
  test.skipIf(!hasPostgres)('Drizzle fails without ready()', async () => {
    await expect(run(recipeOf('Drizzle').replace('await pool.ready();', ''))).rejects.toThrow(/ERR_LEASE_EXPIRED/);
  });

  test.skipIf(!hasMariadb)('Sequelize on MariaDB changes IDs without its options', async () => {
    const { minted, read } = await run(
      recipeOf('Sequelize').replace(/dialectOptions.*/, 'dialectOptions: { supportBigNumbers: false },'),
    );
    expect(read).not.toEqual(minted);
  });
});
