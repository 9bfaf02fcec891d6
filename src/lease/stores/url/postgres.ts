import { postgresClientOf } from '../postgres/client.js';
import { PostgresStore } from '../postgres/postgres.js';
import { type Connection, connectLimitMs, findClient, OwnSockets } from './connection.js';
import type { StoreUrl } from './store-url.js';

export function connectPostgres({ text, query }: StoreUrl, schema: string | undefined): Connection {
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
  const client = postgresClientOf(pool);
  return {
    open: (scope) => new PostgresStore(client, scope, { name: schema, mayBeSecond: !!schema && !query.has('schema') }),
    close: () => sockets.closeAfter(pool.end()),
  };
}
