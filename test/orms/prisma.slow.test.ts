// Prisma's native engines are downloads, so this uses the WebAssembly builds that its package holds.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createBackfill, layouts, postgresLease } from '../../dist/index.js';
import { cliPath, root, run, start } from '../support/process.js';
import { hasPostgres } from '../support/servers.js';
import { connect } from '../support/stores.js';
import { newPostgres, own, repeatsAround } from './databases.js';
import { blocksOf, idsModule, makeProject, runAfterLapse, runIn, watched } from './recipes.js';

const [config, makeMigration, reserveElsewhere, models, byDatabase, byPool] = blocksOf('Prisma');

const schemaOf = (models) => `generator client {
  provider = "prisma-client-js"
  engineType = "client"
  output = "./client"
}
datasource db {
  provider = "postgresql"
  url = env("DATABASE_URL")
}
${models}`;

// It goes by PGDATABASE and the like: a URL would also override the name of the shadow database.
const adapter = 'new PrismaPg({ allowExitOnIdle: true })';
const client = `import { PrismaPg } from '@prisma/adapter-pg';
  import { PrismaClient } from './prisma/client/index.js';
  const prisma = new PrismaClient({ adapter: ${adapter} });`;
const allRows = 'Promise.all([prisma.order.findMany(), prisma.item.findMany()]).then((rows) => rows.flat())';

// The adapter cannot read the catalog's "char", name and name[], so it is told that they are text. And it would cut a
// migration at each semicolon, even inside a function, and fail to drop a shadow database that it still has open.
const onWasmEngine = (config) => `import { PrismaPg } from '@prisma/adapter-pg';
  import pg from 'pg';
  const { addFields } = pg.Result.prototype;
  pg.Result.prototype.addFields = function (fields) {
    for (const field of fields) field.dataTypeID = { 18: 25, 19: 25, 1003: 1009 }[field.dataTypeID] ?? field.dataTypeID;
    addFields.call(this, fields);
  };
  const connected = await ${adapter}.connect();
  Object.getPrototypeOf(connected).executeScript = async function (script) {
    if (!script.startsWith('DROP DATABASE')) await this.client.query(script);
  };
  ${config.replace('export default', 'const config =')}
  const experimental = { ...config.experimental, adapter: true };
  export default { ...config, experimental, engine: 'js', adapter: async () => ${adapter} };`;

async function setUp(config, models) {
  const url = await newPostgres();
  const files = { 'prisma.config.ts': onWasmEngine(config), 'prisma/schema.prisma': schemaOf(models) };
  const dir = makeProject(process.env.FLAKEPOOL_STATE_DIR, { ...files, 'ids.js': watched(idsModule) });
  // Any file will do as an engine that is never run, and spares the try at a download.
  const engines = { PRISMA_SCHEMA_ENGINE_BINARY: process.execPath, PRISMA_QUERY_ENGINE_LIBRARY: process.execPath };
  const { hostname, port, username, pathname } = new URL(url);
  const address = { PGHOST: hostname, PGPORT: port, PGUSER: username, PGDATABASE: pathname.slice(1) };
  const env = { DATABASE_URL: url, CHECKPOINT_DISABLE: '1', ...address, ...engines };
  /** Gives what it printed. With this engine, `db push` keeps a connection and never exits. */
  async function prisma(command) {
    const args = [join(root, 'node_modules/prisma/build/index.js'), ...command.split(' ')];
    const { child, done } = start(process.execPath, args, { cwd: dir, env });
    child.stdout.on('data', (text) => /in sync/.test(text) && child.kill('SIGKILL'));
    const { stdout, stderr } = await done;
    return stdout + stderr;
  }
  return { url, dir, env, prisma };
}

const withoutDefaults = models.replace(/ @default.*/g, '');

describe.skipIf(!hasPostgres).concurrent('Prisma', () => {
  test('with flakepool_id(), nested creates and createMany get IDs, and its migrations cause no repeat', async () => {
    const { url, dir, env, prisma } = await setUp(config, models);
    async function follow(commands, DATABASE_URL) {
      const script = commands.replace(/^flakepool/m, `"${process.execPath}" "${cliPath}"`);
      expect(await run('sh', ['-ec', script], { cwd: dir, env: { DATABASE_URL } })).toMatchObject({ code: 0 });
    }
    // The migration is written in one environment, and deployed to another.
    const first = await newPostgres();
    await follow(makeMigration, first);
    await follow(reserveElsewhere, first);
    await follow(reserveElsewhere, url);
    const repeats = await repeatsAround(url, async () => {
      expect(await prisma('migrate deploy')).toMatch(/successfully applied/);
      expect(await prisma('migrate dev --name orders --skip-generate')).toMatch(/now in sync/);
      expect(await prisma('db push --accept-data-loss --skip-generate')).toMatch(/already in sync/);
    });
    expect(repeats).toBe(0);
    const migrations = join(dir, 'prisma/migrations');
    const written = readdirSync(migrations).find((name) => name.endsWith('_orders'));
    expect(readFileSync(join(migrations, written, 'migration.sql'), 'utf8')).not.toMatch(/DROP/);
    const workerIds = postgresLease(own(connect.pg(url)).client, { among: '1000' });
    await expect(createBackfill({ workerIds, from: 1.6e12, to: Date.now() })).rejects.toThrow(/for "flakepool_id"/);

    expect(await prisma('generate')).toMatch(/Generated/);
    const many = `await prisma.order.create({ data: { items: { createMany: { data: Array(1000).fill({ name: 'egg' }) } } } });`;
    const ids = await runIn(dir, client + byDatabase + many, `(await ${allRows}).map(({ id }) => id)`, env);
    expect(new Set(ids).size).toBe(1004);
    expect(new Set(ids.map((id) => layouts.snowflake.decode(id).worker))).toEqual(new Set([1000]));
  }, 120_000);

  test("with the pool's IDs, db push causes no repeat, and writes wait for a lapsed lease", async () => {
    const { url, dir, env, prisma } = await setUp(config, withoutDefaults);
    const migrate = async () =>
      expect(await prisma('db push --accept-data-loss --skip-generate')).toMatch(/now in sync/);
    expect(await repeatsAround(url, migrate)).toBe(0);
    expect(await prisma('generate')).toMatch(/Generated/);
    const code = client + byPool.replace('const [', '// In use:\n$&');
    const { met, minted, read } = await runAfterLapse(dir, code, allRows, env);
    expect([met, read, read.length]).toEqual(['ERR_LEASE_EXPIRED', minted, 3]);
  });

  test('without the external tables, db push makes backfills repeat IDs', async () => {
    const { url, prisma } = await setUp('export default {};', withoutDefaults);
    expect(await repeatsAround(url, () => prisma('db push --accept-data-loss --skip-generate'))).toBe(1000);
  });
});
