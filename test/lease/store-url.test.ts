import { describe, expect, test } from 'vitest';
import { createPool, storeLease } from '../../dist/index.js';
import { storeKindOf } from '../../dist/lease/lease.js';
import { coded } from '../support/pools.js';
import { failureOf, printed } from '../support/stores.js';

describe('URLs', () => {
  test.each([
    ['redis://:hunter2@127.0.0.1:1/3', 'redis://127.0.0.1:1/3'],
    ['rediss://app:hunter2@127.0.0.1:1', 'rediss://127.0.0.1:1'],
    ['redis://hunter2@[::1]:1', 'redis://[::1]:1'],
    ['postgres://app:hunter2@x@127.0.0.1:1/shop', 'postgres://127.0.0.1:1/shop'],
    ['postgresql://127.0.0.1:1/shop?password=hunter2', 'postgresql://127.0.0.1:1/shop'],
    ['postgres://app:hunter2@/shop?host=/nowhere', 'postgres:///shop'],
    ['mysql://app:hunter2@127.0.0.1:1/shop', 'mysql://127.0.0.1:1/shop'],
    ['mariadb://app@127.0.0.1:1/shop?password=hunter2', 'mariadb://127.0.0.1:1/shop'],
    ['mongodb://app:hunter2@127.0.0.1:1,127.0.0.1:2/shop?replicaSet=a', 'mongodb://127.0.0.1:1,127.0.0.1:2/shop'],
    ['postgres://127.0.0.1:1/shop?schema=Ids&sslmode=disable\n', 'postgres://127.0.0.1:1/shop?schema=Ids'],
    ['host:/var/ids', 'the lease directory /var/ids'],
    ['host:///var/ids', 'the lease directory /var/ids'],
  ])('%s is described as %s', (url, description) => {
    expect(storeKindOf(storeLease({ url })).description).toBe(description);
  });

  test.each([
    '',
    'hunter2',
    'oracle://app:hunter2@127.0.0.1',
    'mysql://app:hunter2@127.0.0.1',
    'mysql://app:hunter2%@127.0.0.1:1/shop',
    'mysql://app:hunter2/shop',
    'mysql://app:1/hunter2@127.0.0.1:1/shop',
    'mongodb://app:hunter2@127.0.0.1:1',
    'mongodb://app:hunter2/shop',
    'mongodb://app:hunter2,127.0.0.1/shop',
    'mongodb://app:hunter2%@127.0.0.1:1/shop',
    'mongodb://app:x@hunter2@127.0.0.1:1/shop',
    'mongodb:///shop?tlsCertificateKeyFilePassword=hunter2',
    'mongodb://app:hunter2@127.0.0.1:1/shop?nonsense=1',
    'kubernetes://app:hunter2@127.0.0.1:1',
    'redis://',
    'redis://:hunter2@127.0.0.1:99999',
    'redis://:hunter2@127.0.0.1:1/zero',
    'redis://:hunter2%@127.0.0.1:1',
    'redis://app:1/hunter2@127.0.0.1:1',
    'postgres://app:1?hunter2@127.0.0.1:1',
    'postgres://app:hunter2#@127.0.0.1:1',
    'postgres://app:hunter2',
    'postgres://app:hunter2@127.0.0.1:1/shop?sslrootcert=/nowhere',
  ])('%j is refused, and not shown', async (url) => {
    const error = await failureOf((async () => createPool({ workerIds: storeLease({ url }) }))());
    expect(error).toMatchObject({ code: 'ERR_INVALID_OPTION', message: expect.stringContaining('The store URL') });
    expect(printed(error)).not.toContain('hunter2');
  });

  test.each([
    [{ url: 'redis://127.0.0.1:1?durable=yes' }, /durable must be true or false/],
    [{ url: 'redis://127.0.0.1:1?durable=false', durable: true }, /durable is given as both/],
    [{ url: 'postgres://127.0.0.1:1/shop?durable=true' }, /durable is only for a Redis store/],
    [{ url: 'host:', durable: true }, /durable is only for a Redis store/],
    [{ url: 'redis://127.0.0.1:1?db=2' }, /cannot have db or keyPrefix/],
    [{ url: 'mysql://127.0.0.1:1/shop?schema=a' }, /schema is only for a PostgreSQL store/],
    [{ url: 'postgres://127.0.0.1:1/shop?schema=' }, /schema must name/],
    [{ url: 'postgres://127.0.0.1:1/shop', schema: 'pg_temp' }, /schema must name/],
    [{ url: 'host:~/ids' }, /whole path/],
    [{ url: 'host://server/ids' }, /whole path/],
    [{ url: 'host:', dir: '/ids' }, /storeLease has no option "dir"/],
    [{ url: 5 }, /url must be text/],
    [null, /takes an options object/],
  ])('%j is refused', (options, message) => {
    expect(() => storeLease(options)).toThrow(coded('ERR_INVALID_OPTION', message));
  });
});
