// What `flakepool/testing` exports.
export type { LeaseStore } from '../lease/stores/compare-and-set/checked-store.js';
export { checkLeaseStore } from './check-lease-store.js';
