// What the package exports of leases.

export type { WarningReason } from '../errors.js';
export { type ListLeasesOptions, listLeases } from './clients/list.js';
export type { LeaseEntry } from './clients/namespace-records.js';
export { type Reservation, type ReserveOptions, reserveWorkerIds } from './clients/reserve.js';
export type { Lease, LeaseOptions } from './lease.js';
export { workerIdFromMac } from './mac.js';
export * from './stores/index.js';
