import { mock, test } from 'node:test';
import { exerciseUnderFakes, fakeNow } from './faked-time.cjs';

test('under fake timers', async () => {
  mock.timers.enable({ now: fakeNow });
  await exerciseUnderFakes(await import('flakepool'));
  mock.timers.reset();
});
