// What the package exports of leases.

export type { WarningReason } from '../errors.js';
export type { Lease, LeaseOptions } from './lease.js';
export { workerIdFromMac } from './mac.js';
export { type ListLeasesOptions, listLeases } from './operator/list.js';
export type { LeaseEntry } from './operator/namespace-records.js';
export { type Reservation, type ReserveOptions, reserveWorkerIds } from './operator/reserve.js';
export * from './stores.js';
