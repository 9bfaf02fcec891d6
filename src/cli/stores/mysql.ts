import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { invalidOption } from '../../checks.js';
import type { LeaseOptions } from '../../lease/lease.js';
import { mysqlLease } from '../../lease/stores/compare-and-set/mysql.js';
import {
  badUrl,
  type Connection,
  connectLimitMs,
  farewellLimitMs,
  ifInstalled,
  missingPackage,
  needsDatabase,
  type StoreUrl,
} from './connection.js';

interface Address {
  config: { host: string; port: number; socketPath?: string };
}

export async function openMysql({ text: uri, host, path }: StoreUrl, options: LeaseOptions): Promise<Connection> {
  if (!host || !URL.canParse(uri)) throw badUrl();
  if (path.length < 2) throw needsDatabase('mysql://user:password@host:3306/database');
  const query = new URL(uri).searchParams;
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
  const mysql = (await ifInstalled('mysql2', () => import('mysql2')))?.default;
  if (!mysql) throw missingPackage('MySQL', 'mysql2', 'mysql2');
  // The sockets are made here, because the pool leaves them open until the server closes them.
  const sockets = new Set<Socket>();
  function stream({ config: { host, port, socketPath } }: Address): Socket {
    const socket = socketPath ? connect(socketPath) : connect({ host, port, noDelay: true });
    // For an IP address mysql2 names no host, and Node would check the certificate against localhost.
    Object.assign(socket, { _host: host });
    sockets.add(socket);
    return socket.once('close', () => sockets.delete(socket));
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
  return {
    lease: mysqlLease(pool, options),
    async close() {
      await Promise.race([new Promise((resolve) => pool.end(resolve)), sleep(farewellLimitMs)]);
      for (const socket of sockets) socket.destroy();
    },
  };
}
