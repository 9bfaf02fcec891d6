import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createBackfill, layouts, postgresLease } from '../../dist/index.js';
import { shell } from '../sql/database.js';
import { root, run } from '../support/process.js';
import { hasPostgres } from '../support/servers.js';
import { connect } from '../support/stores.js';
import { newPostgres, own, repeatsAround } from './databases.js';
import { blocksOf, makeProject, runAfterLapse, runIn, watched } from './recipes.js';

const [config, makeMigration, reserveElsewhere, models, byDatabase, byPool] = blocksOf('Prisma');

const schemaOf = (models) => `generator client {
  provider = "prisma-client-js"
  output = "./client"
}
datasource db {
  provider = "postgresql"
}
${models}`;

const client = `import { PrismaPg } from '@prisma/adapter-pg';
  import { PrismaClient } from './prisma/client/index.js';
  const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL }) });`;
const allRows = 'Promise.all([prisma.order.findMany(), prisma.item.findMany()]).then((rows) => rows.flat())';

async function setUp(config, models) {
  const url = await newPostgres();
  const files = { 'prisma.config.ts': config, 'prisma/schema.prisma': schemaOf(models), 'ids.js': watched() };
  const dir = makeProject(process.env.FLAKEPOOL_STATE_DIR, files);
  const engine = join(root, 'test/orms/prisma-engine.js');
  const env = { DATABASE_URL: url, CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: engine };
  /** Gives what it printed. */
  async function prisma(command) {
    const args = [join(root, 'node_modules/prisma/build/index.js'), ...command.split(' ')];
    const { stdout, stderr } = await run(process.execPath, args, { cwd: dir, env });
    return stdout + stderr;
  }
  return { url, dir, env, prisma };
}

const withoutDefaults = models.replace(/ @default.*/g, '');

describe.skipIf(!hasPostgres).concurrent('Prisma', () => {
  test('with flakepool_id(), nested creates and createMany get IDs, and its migrations cause no repeat', async () => {
    const { url, dir, env, prisma } = await setUp(config, models);
    const follow = (commands, FLAKEPOOL_STORE) => shell(commands, { cwd: dir, env: { FLAKEPOOL_STORE } });
    // The migration is written in one environment, and deployed to another.
    const first = await newPostgres();
    await follow(makeMigration, first);
    await follow(reserveElsewhere, first);
    await follow(reserveElsewhere, url);
    const repeats = await repeatsAround(url, async () => {
      expect(await prisma('migrate deploy')).toMatch(/successfully applied/);
      expect(await prisma('migrate dev --name orders')).toMatch(/now in sync/);
      expect(await prisma('db push --accept-data-loss')).toMatch(/already in sync/);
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
    const migrate = async () => expect(await prisma('db push --accept-data-loss')).toMatch(/now in sync/);
    expect(await repeatsAround(url, migrate)).toBe(0);
    expect(await prisma('generate')).toMatch(/Generated/);
    const code = client + byPool.replace('const [', '// In use:\n$&');
    const { met, minted, read } = await runAfterLapse(dir, code, allRows, env);
    expect([met, read, read.length]).toEqual(['ERR_LEASE_EXPIRED', minted, 3]);
  });

  test('without the external tables, db push makes backfills repeat IDs', async () => {
    const { url, prisma } = await setUp(config.replace(/.*external.*/g, ''), withoutDefaults);
    expect(await repeatsAround(url, () => prisma('db push --accept-data-loss'))).toBe(1000);
  });
});
