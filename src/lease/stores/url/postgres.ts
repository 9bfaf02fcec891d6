import { storeKindOf } from '../../lease.js';
import { postgresLease } from '../postgres/postgres.js';
import { type Connection, connectLimitMs, findClient, OwnSockets } from './connection.js';
import type { StoreUrl } from './store-url.js';

export function connectPostgres({ text }: StoreUrl, schema: string | undefined): Connection {
  const pg = findClient('pg').load() as typeof import('pg');
  // Making a client reads the URL and the files that it names, and connects to nothing.
  new pg.Client({ connectionString: text });
  const sockets = new OwnSockets();
  const pool = new pg.Pool({
    connectionString: text,
    fallback_application_name: 'flakepool',
    connectionTimeoutMillis: connectLimitMs,
    max: 3,
    allowExitOnIdle: true,
    stream: () => sockets.create(),
  });
  return { open: storeKindOf(postgresLease(pool, { schema })).open, close: () => sockets.closeAfter(pool.end()) };
}
