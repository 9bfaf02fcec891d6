// A lease that shares the application's pool of connections, while the application has them all.
import postgres3 from 'postgres3';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createPool, mysqlLease, postgresLease } from '../../dist/index.js';
import { hasMariadb, startMariadb } from '../support/database-servers.js';
import { eventually } from '../support/load.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { connect, failureOf, ownerUntil } from '../support/stores.js';

function connectPostgres3(url, options) {
  const client = postgres3(url, options);
  return { client, close: () => client.end({ timeout: 0 }) };
}

const clients = [
  { name: 'pg', open: connect.pg, borrow: 'connect' },
  { name: 'postgres.js', open: connect.postgres, borrow: 'reserve' },
  { name: 'postgres.js 3', open: connectPostgres3, borrow: 'reserve' },
  { name: 'mysql2', open: connect.mysql2, borrow: 'getConnection' },
];

describe.skipIf(!hasPostgres || !hasMariadb)('with two connections', () => {
  const ownForAll = ownerUntil(afterAll);
  let postgres;
  let mariadb;
  beforeAll(async () => {
    [postgres, mariadb] = await Promise.all([startPostgres().then(ownForAll), startMariadb().then(ownForAll)]);
  });

  async function setUp({ name, open }, own) {
    const [server, leaseOn, limit] =
      name === 'mysql2' ? [mariadb, mysqlLease, { connectionLimit: 2 }] : [postgres, postgresLease, { max: 2 }];
    const { client } = own(open(server.url, limit));
    const warnings = [];
    const onWarning = ({ message }) => warnings.push(message);
    const pool = own(await createPool({ workerIds: leaseOn(client, { ttlMs: 300 }), timeoutMs: 1000, onWarning }));
    return { client, pool, warnings };
  }

  test.concurrent.for(clients)(
    'the exhausted pool of $name is named, and the lease comes back with a connection',
    async (kind, { onTestFinished }) => {
      const { client, pool, warnings } = await setUp(kind, ownerUntil(onTestFinished));
      const connections = [await client[kind.borrow](), await client[kind.borrow]()];
      const named = /every connection of its .* is in use.*of its own/;
      try {
        await eventually(() => warnings.some((message) => named.test(message)));
        expect((await failureOf(pool.ready())).message).toMatch(named);
      } finally {
        for (const connection of connections) connection.release();
      }
      await eventually(() => pool.health().ok);
    },
  );

  test('a server that hangs is not taken for one', async ({ onTestFinished }) => {
    const own = ownerUntil(onTestFinished);
    const running = await Promise.all(clients.map((kind) => setUp(kind, own)));
    for (const server of [postgres, mariadb]) {
      server.pause();
      own({ close: () => server.resume() });
    }
    for (const { warnings } of running) await eventually(() => warnings.some((message) => /no answer/.test(message)));
    expect(running.flatMap(({ warnings }) => warnings).join()).not.toMatch(/in use/);
  });
});
