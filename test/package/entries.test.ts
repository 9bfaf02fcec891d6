// The entries as built. packed.slow.test.ts tries them as installed.
import { runInNewContext } from 'node:vm';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import * as generatorEntry from '../../dist/bundle/generator.js';
import * as layoutEntry from '../../dist/bundle/layout.js';
import { root, runScript } from '../support/process.js';

test('flakepool/generator has createGenerator and what flakepool/layout has', () => {
  expect({ ...generatorEntry }).toEqual({ ...layoutEntry, createGenerator: expect.any(Function) });
});

test('it bundles for a browser, and mints with no global of Node and no shared memory', async () => {
  const contents = "export * from 'flakepool/generator'";
  const settings = { bundle: true, write: false, platform: 'browser', globalName: 'flakepool', logLevel: 'silent' };
  const { outputFiles, warnings } = await build({ ...settings, stdin: { contents, resolveDir: root } });
  expect(warnings).toEqual([]);
  const program = `delete globalThis.SharedArrayBuffer; ${outputFiles[0].text}
    const generator = flakepool.createGenerator({ workerId: 5, clock: () => 1505914988849 });
    generator.fill(new BigUint64Array(4096));
    generator.next();`;
  expect(() => runInNewContext(program, { performance })).toThrow(
    expect.objectContaining({ code: 'ERR_SEQUENCE_EXHAUSTED', message: expect.stringContaining('Await a timer') }),
  );
});

test('on Node it ignores a faked clock, waits out a spent tick, and shares a roster with another copy', async () => {
  const { stdout, stderr } = await runScript(`
    import { createRequire } from 'node:module';
    const startMs = Date.now();
    Date.now = () => Date.UTC(2060, 0);
    const { createGenerator, layouts } = await import('flakepool/generator');
    const other = createRequire(process.cwd() + '/')('./dist/cjs/index.js');
    const generators = [createGenerator({ workerId: 1 }), other.createGenerator({ workerId: 1 })];
    const ids = Array.from({ length: 20 }, (_, turn) => [...generators[turn % 2].fill(new BigUint64Array(3000))]).flat();
    const refusal = await other.createPool({ workerIds: [1] }).catch(({ code }) => code);
    const ageMs = layouts.snowflake.decode(ids[0]).timestamp - startMs;
    console.log(other.createGenerator === createGenerator, new Set(ids).size, refusal, ageMs >= 0 && ageMs < 60_000);`);
  expect(stdout, stderr).toBe('false 60000 ERR_WORKER_IDS_TAKEN true\n');
});
