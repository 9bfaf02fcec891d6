import * as flakepool from 'flakepool';
import { test, vi } from 'vitest';
import { exerciseUnderFakes, fakeNow } from './faked-time.cjs';

test('under fake timers', { timeout: 50_000 }, async () => {
  vi.useFakeTimers({ now: fakeNow });
  await exerciseUnderFakes(flakepool);
});
