// For a test runner that has faked every timer and set the date to `fakeNow`.
const assert = require('node:assert/strict');
const { writeFileSync } = require('node:fs');
const { join } = require('node:path');
const exercise = require('./exercise.cjs');

exports.fakeNow = Date.UTC(2060, 0);

exports.exerciseUnderFakes = async (flakepool) => {
  assert.equal(Date.now(), exports.fakeNow);
  const result = await exercise(flakepool);

  // A lease is lost unless it is renewed in real time. The take lasts over twice its ttlMs.
  const pool = await flakepool.createPool({ workerIds: flakepool.hostLease({ count: 1, ttlMs: 500 }) });
  const firstBound = pool.stats().leaseEndsAt;
  await pool.take(4096 * 1100);
  const lastBound = pool.stats().leaseEndsAt;
  assert.ok(lastBound > firstBound);
  await pool.close();

  result.times.push(firstBound - 500);
  writeFileSync(join(process.env.FLAKEPOOL_STATE_DIR, '../result.json'), JSON.stringify(result));
};
