import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { invalidOption } from '../../checks.js';
import { mysqlLease } from '../../lease/compare-and-set/mysql.js';
import type { LeaseOptions } from '../../lease/lease.js';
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
  if ([...new URL(uri).searchParams.keys()].some((key) => key !== 'ssl' && /ssl|tls/i.test(key))) {
    throw invalidOption(
      'The store URL has a TLS setting that mysql2 ignores, so it would connect without TLS. Write ssl={} in its ' +
        'place for TLS, or leave it out for none.',
    );
  }
  const mysql = (await ifInstalled('mysql2', () => import('mysql2')))?.default;
  if (!mysql) throw missingPackage('MySQL', 'mysql2', 'mysql2');
  // The sockets are made here, because the pool leaves them open until the server closes them.
  const sockets = new Set<Socket>();
  function stream({ config: { host, port, socketPath } }: Address): Socket {
    const socket = socketPath ? connect(socketPath) : connect({ host, port, noDelay: true });
    sockets.add(socket);
    return socket.once('close', () => sockets.delete(socket));
  }
  const pool = mysql.createPool({ uri, stream, connectTimeout: connectLimitMs, connectionLimit: 3 });
  return {
    lease: mysqlLease(pool, options),
    async close() {
      await Promise.race([new Promise((resolve) => pool.end(resolve)), sleep(farewellLimitMs)]);
      for (const socket of sockets) socket.destroy();
    },
  };
}
