import { createPool, FlakepoolError, hostLease, type IdPool } from 'flakepool';
import { createGenerator } from 'flakepool/generator';
import { defineIdType, defineLayout } from 'flakepool/layout';
import { checkLeaseStore, type LeaseStore } from 'flakepool/testing';

const layout = defineLayout({ epoch: 0, bits: { timestamp: 41, region: 3, worker: 7, sequence: 12 } });

export async function use(): Promise<[bigint, number, BigInt64Array, IdPool]> {
  const pool = await createPool({ workerIds: hostLease({ count: 2 }), layout, fields: { region: 1 } });
  // @ts-expect-error The layout has no such field.
  pool.layout.decode(pool.next()).datacenter;
  // @ts-expect-error The field is misspelt.
  await createPool({ workerIds: [1], layout, fields: { regoin: 1 } });
  // @ts-expect-error A bare number could be an ID or a count.
  await createPool({ workerIds: 4 });
  // @ts-expect-error A stream is a Readable, and not `any`.
  pool.stream().noSuchMethod();
  for await (const ids of pool.batches(10)) ids[0].toString();
  return [pool.next(), pool.layout.decode('1').region, pool.fill(new BigInt64Array(1)), pool];
}

export const userId: `usr_${string}` = defineIdType('usr').format(
  createGenerator({ workerId: 1, layout, fields: { region: 1 } }).next(),
);

export const isClosed = (error: unknown) => error instanceof FlakepoolError && error.code === 'ERR_CLOSED';

export const check = (store: LeaseStore): Promise<void> => checkLeaseStore(store);
