// The stores that need no server.
import { describe } from 'vitest';
import { customLease, hostLease, memoryLease } from '../../dist/index.js';
import { mapStore } from '../support/map-store.js';
import { testConformance } from './conformance.js';

const custom = mapStore();

describe.each([
  ['memory', memoryLease],
  ['host', hostLease],
  ['custom', (options) => customLease(custom, options)],
])('%s', (name, makeLease) => testConformance({ makeLease, hasClock: false, listsNamespaces: name === 'host' }));
