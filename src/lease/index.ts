// What the package exports of leases.
export type { Lease, LeaseOptions } from './lease.js';
export { workerIdFromMac } from './mac.js';
export * from './stores/index.js';
