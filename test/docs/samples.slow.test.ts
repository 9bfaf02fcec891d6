// The samples of the manual that need a server, or a package from extras/.
import pg from 'pg';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { hasMariadb, hasMongo, newMysqlDatabase, startMariadb, startMongo } from '../support/database-servers.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { samples as allSamples, expectSampleHolds } from './samples.js';

const samples = allSamples
  .filter(({ isSlow }) => isSlow)
  // Last, because a lease waits out a Redis server that has only just started.
  .sort((a, b) => Number(a.needs.includes('REDIS_URL')) - Number(b.needs.includes('REDIS_URL')));

/** By the variable that a sample reads. `urlFor` gives the sample a database of its own. */
const serverKinds = {
  REDIS_URL: {
    installed: hasRedis,
    start: () => startRedis({ args: ['--databases', String(samples.length)] }),
    urlFor: (server, index) => `${server.url}/${index}`,
  },
  DATABASE_URL: { installed: hasPostgres, start: () => startPostgres(), urlFor: newPostgresDatabase },
  MYSQL_URL: {
    installed: hasMariadb,
    start: () => startMariadb(),
    urlFor: (server, index) => newMysqlDatabase(server, `sample_${index}`),
  },
  MONGODB_URL: {
    installed: hasMongo,
    start: () => startMongo(),
    urlFor: (server, index) => new URL(`sample_${index}`, server.url).href,
  },
};
const servers = {};

beforeAll(async () => {
  const needed = Object.keys(serverKinds).filter(
    (name) => serverKinds[name].installed && samples.some(({ needs }) => needs.includes(name)),
  );
  await Promise.all(
    needed.map(async (name) => {
      servers[name] = await serverKinds[name].start();
    }),
  );
});

afterAll(() => Promise.all(Object.values(servers).map((server) => server.cleanup())));

async function newPostgresDatabase(server, index) {
  const name = `sample_${index}`;
  const client = new pg.Client(server.url);
  await client.connect();
  await client.query(`create database ${name}`);
  await client.end();
  return new URL(name, server.url).href;
}

describe.concurrent('the sample at', () => {
  for (const [index, sample] of samples.entries()) {
    const lacksServer = sample.needs.some((name) => !serverKinds[name].installed);
    test.skipIf(lacksServer)(`${sample.page}:${sample.line}`, async () => {
      const urls = {};
      for (const name of sample.needs) urls[name] = await serverKinds[name].urlFor(servers[name], index);
      await expectSampleHolds(sample, urls);
    });
  }
});
