// A lease on any kind of store, made by any release. `store` is `{ kind, url, api }`, so a child process can be given it.
import { hasMariadb, hasMongo, startMariadb, startMongo } from '../support/database-servers.js';
import { hasKubernetes, startKubernetes } from '../support/kubernetes.js';
import { hasPostgres, hasRedis, startPostgres, startRedis } from '../support/servers.js';
import { connect } from '../support/stores.js';

export const storeKinds = {
  host: { installed: true, start: async () => ({ cleanup() {} }) },
  redis: { installed: hasRedis, start: () => startRedis({ durable: true }), connect: connect.ioredis },
  postgres: { installed: hasPostgres, start: startPostgres, connect: connect.pg },
  mysql: { installed: hasMariadb, start: startMariadb, connect: connect.mysql2 },
  mongo: { installed: hasMongo, start: startMongo, connect: connect.mongodb },
  kubernetes: { installed: hasKubernetes, start: startKubernetes },
};

/** Gives a function that starts each kind of server at most once. */
export function serversOwnedBy(own) {
  const started = {};
  return async (kind) => {
    started[kind] ??= storeKinds[kind].start().then(own);
    const { url, api } = await started[kind];
    return { kind, url, api };
  };
}

export function openStore({ kind, url, api }) {
  const { client, close = () => {} } = storeKinds[kind].connect?.(url) ?? {};
  const extra = { redis: { durable: true }, kubernetes: { api } }[kind];
  return {
    lease: (flakepool, options) => flakepool[`${kind}Lease`](...(client ? [client] : []), { ...extra, ...options }),
    flags: [...(url ? ['--store', url] : []), ...(kind === 'redis' ? ['--durable'] : [])],
    close,
  };
}
