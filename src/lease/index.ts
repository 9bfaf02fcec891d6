// What the package exports of leases.
export type { Lease, LeaseOptions } from './lease.js';
export { workerIdFromMac } from './mac.js';
export { type ListLeasesOptions, listLeases } from './operator/list.js';
export type { LeaseEntry } from './operator/namespace-records.js';
export * from './stores.js';
