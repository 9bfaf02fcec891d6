import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'pg';
import type { LeaseOptions } from '../../lease/lease.js';
import { postgresLease } from '../../lease/stores/postgres/postgres.js';
import {
  badUrl,
  type Connection,
  connectLimitMs,
  farewellLimitMs,
  ifInstalled,
  missingPackage,
  type StoreUrl,
} from './connection.js';

export async function openPostgres({ text: url, host }: StoreUrl, options: LeaseOptions): Promise<Connection> {
  // The host may be left out, for a socket.
  if (!URL.canParse(`postgres://${host}`)) throw badUrl();
  const pg = (await ifInstalled('pg', () => import('pg')))?.default;
  if (!pg) throw missingPackage('PostgreSQL', 'pg', 'pg');
  // Making a client reads the URL and the files that it names, and connects to nothing.
  new pg.Client({ connectionString: url });
  const clients = new Set<Client>();
  const pool = new pg.Pool({
    connectionString: url,
    fallback_application_name: 'flakepool',
    connectionTimeoutMillis: connectLimitMs,
    max: 3,
    Client: class extends pg.Client {
      constructor(...config: ConstructorParameters<typeof Client>) {
        super(...config);
        clients.add(this);
        this.once('end', () => clients.delete(this));
      }
    },
  });
  return {
    lease: postgresLease(pool, options),
    async close() {
      // A pool's end waits for its queries, and leaves sockets open until the server closes them.
      await Promise.race([pool.end(), sleep(farewellLimitMs, undefined, { ref: false })]);
      for (const client of clients) client.connection.stream.destroy();
    },
  };
}
