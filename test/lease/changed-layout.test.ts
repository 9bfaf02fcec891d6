import { expect, test } from 'vitest';
import { hostLease, layouts } from '../../dist/index.js';
import { checkNewNamespace } from '../../dist/lease/stores/header.js';
import { familyOf } from '../../dist/sequence/identity.js';
import { expectChangedLayoutRefused } from './changed-layout-suite.js';

const dayMs = 86_400_000;
const scopeOf = (layout) => ({ namespace: familyOf(layout), family: familyOf(layout) });

test('a directory refuses a layout whose IDs would meet those that it has leases for', () =>
  expectChangedLayoutRefused(hostLease));

test('no built-in layout refuses another, for as long as all of them last', () => {
  const families = Object.values(layouts).map(familyOf);
  for (let nowMs = Date.UTC(2026, 0); nowMs < Date.UTC(2039, 8); nowMs += 30 * dayMs) {
    for (const scope of Object.values(layouts).map(scopeOf)) {
      const others = families.filter((family) => family !== scope.family);
      expect(() => checkNewNamespace(scope, others, nowMs)).not.toThrow();
    }
  }
});

test('the limit is a year either way, and a namespace that exists is never refused', () => {
  const { snowflake } = layouts;
  const isRefused = (days, ...more) => {
    try {
      checkNewNamespace(scopeOf({ ...snowflake, epoch: snowflake.epoch + days * dayMs }), [
        familyOf(snowflake),
        ...more,
      ]);
      return false;
    } catch {
      return true;
    }
  };
  expect([-366, -364, 364, 366].map((days) => isRefused(days))).toEqual([false, true, true, false]);
  expect(isRefused(1, familyOf({ ...snowflake, epoch: snowflake.epoch + dayMs }))).toBe(false);
});
