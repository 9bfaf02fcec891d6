// What `flakepool/testing` exports.
export type { LeaseStore } from '../lease/stores/custom-calls.js';
export { checkLeaseStore } from './check-lease-store.js';
