import { invalidOption } from '../../../checks.js';
import { storeKindOf } from '../../lease.js';
import { mysqlLease } from '../compare-and-set/mysql.js';
import { type Connection, connectLimitMs, findClient, OwnSockets } from './connection.js';
import type { StoreUrl } from './store-url.js';

interface Address {
  config: { host: string; port: number; socketPath?: string };
}

export function connectMysql({ text: uri, query }: StoreUrl): Connection {
  if ([...query.keys()].some((key) => key !== 'ssl' && /ssl|tls/i.test(key))) {
    throw invalidOption(
      'The store URL has a TLS setting that mysql2 ignores, so it would connect without TLS. Write ssl=true in its ' +
        'place for TLS, or leave it out for none.',
    );
  }
  const ssl = query.get('ssl') ?? 'false';
  // The last is the one profile that mysql2 has.
  if (!/^(true|false|0|null|\{.*\}|Amazon RDS|)$/s.test(ssl)) {
    throw invalidOption(
      "The store URL has a value of ssl that mysql2 does not know. Write ssl=true, or mysql2's options as JSON.",
    );
  }
  const mysql = findClient('mysql2').load() as typeof import('mysql2');
  const sockets = new OwnSockets();
  function stream({ config: { host, port, socketPath } }: Address) {
    // For an IP address mysql2 names no host, and Node would check the certificate against localhost.
    const socket = Object.assign(sockets.create().setNoDelay(), { _host: host });
    return socketPath ? socket.connect(socketPath) : socket.connect(port, host);
  }
  const pool = mysql.createPool({
    uri,
    stream,
    connectTimeout: connectLimitMs,
    connectionLimit: 3,
    ...(ssl === 'true' && { ssl: {} }),
  });
  // Without this, a certificate for any host would do.
  const tls = Object(pool.config).connectionConfig.ssl;
  if (tls) tls.verifyIdentity ??= true;
  return { open: storeKindOf(mysqlLease(pool)).open, close: () => sockets.closeAfter(pool.promise().end()) };
}
