import { checkOptions } from '../../checks.js';
import { checkLayout, type Layout } from '../../layout/layout.js';
import { layouts } from '../../layout/layouts.js';
import { isLease, type Lease } from '../lease.js';
import { wrongClient } from '../protocol/store-errors.js';
import { type LeaseEntry, NamespaceRecords } from './namespace-records.js';

export interface ListLeasesOptions {
  /** The layout of the pools. Default: `layouts.snowflake`. */
  layout?: Layout;
}

/** Every record in the lease's namespace, whatever its `among`. It changes nothing in the store. */
export async function listLeases(lease: Lease, options: ListLeasesOptions = {}): Promise<LeaseEntry[]> {
  if (!isLease(lease)) throw wrongClient('listLeases', 'a lease, such as hostLease() or redisLease(client)', lease);
  checkOptions('listLeases', options, ['layout']);
  const layout = options.layout === undefined ? layouts.snowflake : checkLayout(options.layout);
  const records = new NamespaceRecords(lease, layout);
  return (await records.list().finally(() => records.close())).entries;
}
