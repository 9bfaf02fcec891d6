// A lease that shares the application's pool of connections, while the application has them all.
import { describe, expect, test } from 'vitest';
import { createPool, mysqlLease, postgresLease } from '../../dist/index.js';
import { hasMariadb, startMariadb } from '../support/database-servers.js';
import { eventually } from '../support/load.js';
import { hasPostgres, startPostgres } from '../support/servers.js';
import { connect, failureOf, ownerUntil } from '../support/stores.js';

for (const { name, installed, startServer, leaseOn, borrow } of [
  { name: 'pg', installed: hasPostgres, startServer: startPostgres, leaseOn: postgresLease, borrow: 'connect' },
  { name: 'mysql2', installed: hasMariadb, startServer: startMariadb, leaseOn: mysqlLease, borrow: 'getConnection' },
]) {
  describe.skipIf(!installed).concurrent(`through ${name}`, () => {
    async function setUp({ onTestFinished }) {
      const own = ownerUntil(onTestFinished);
      const server = own(await startServer());
      const { client } = own(connect[name](server.url, name === 'pg' ? { max: 2 } : { connectionLimit: 2 }));
      const warnings = [];
      const onWarning = ({ message }) => warnings.push(message);
      const pool = own(await createPool({ workerIds: leaseOn(client, { ttlMs: 300 }), timeoutMs: 1000, onWarning }));
      return { own, server, client, pool, warnings };
    }

    test('the exhausted pool is named, and the lease comes back with a connection', async (context) => {
      const { client, pool, warnings } = await setUp(context);
      const connections = [await client[borrow](), await client[borrow]()];
      const named = /every connection of its .* is in use.*of its own/;
      try {
        await eventually(() => warnings.some((message) => named.test(message)));
        expect((await failureOf(pool.ready())).message).toMatch(named);
      } finally {
        for (const connection of connections) connection.release();
      }
      await eventually(() => pool.health().ok);
    });

    test('a server that hangs is not taken for one', async (context) => {
      const { own, server, warnings } = await setUp(context);
      server.pause();
      own({ close: () => server.resume() });
      await eventually(() => warnings.some((message) => /no answer/.test(message)));
      expect(warnings.join()).not.toMatch(/in use/);
    });
  });
}
