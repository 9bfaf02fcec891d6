import { buildLayout } from './layout.js';

const twitterEpoch = 1288834974657;

/** The well-known layouts. */
export const layouts = Object.freeze({
  /** Twitter's epoch, with all ten machine bits as the worker ID. The default. */
  snowflake: buildLayout(twitterEpoch, 1, { timestamp: 41, worker: 10, sequence: 12 }),
  twitter: buildLayout(twitterEpoch, 1, { timestamp: 41, datacenter: 5, worker: 5, sequence: 12 }),
  /** Counts from 1970, so it ends in 2039. */
  unix: buildLayout(0, 1, { timestamp: 41, worker: 10, sequence: 12 }),
  discord: buildLayout(1420070400000, 1, { timestamp: 42, worker: 5, process: 5, sequence: 12 }),
  /** `worker` is Instagram's shard. */
  instagram: buildLayout(1314220021721, 1, { timestamp: 41, worker: 13, sequence: 10 }),
  /** For decoding and `createGenerator` only: a pool needs `sequence` lowest. */
  sonyflake: buildLayout(1409529600000, 10, { timestamp: 39, sequence: 8, worker: 16 }),
  tsid: buildLayout(1577836800000, 1, { timestamp: 42, worker: 10, sequence: 12 }),
  /** Has no worker field, so its only worker ID is 0. */
  mastodon: buildLayout(0, 1, { timestamp: 48, sequence: 16 }),
  /** 53 bits, so that an ID fits a JavaScript `number`. */
  safeInteger: buildLayout(1767225600000, 1, { timestamp: 41, worker: 5, sequence: 7 }),
});
