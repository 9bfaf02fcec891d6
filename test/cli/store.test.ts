import { afterEach, describe, expect, test } from 'vitest';
import { openStore } from '../../dist/cli/stores/open-store.js';
import { failureOf, ownerUntil, printed } from '../support/stores.js';

describe('URLs', () => {
  const own = ownerUntil(afterEach);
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
  ])('%s is described as %s, and connects to nothing before use', async (url, description) => {
    expect(own(await openStore(url, {})).description).toBe(description);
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
    const error = await failureOf(openStore(url, {}));
    expect(error).toMatchObject({ code: 'ERR_INVALID_OPTION', message: expect.stringContaining('The store URL') });
    expect(printed(error)).not.toContain('hunter2');
  });
});
