import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, onTestFinished, test } from 'vitest';
import { codeUnder } from '../docs/pages.js';
import { startService } from '../server/service.js';
import { root, run } from '../support/process.js';
import { exercise, exercised } from './away-from-node.js';

/**
 * Gives a function that starts workerd, bundled as for a browser, and resolves with what the module's `main(env)` gives.
 * Durable Objects keep their storage between its calls. `fetch` reaches `serviceUrl`, and nothing else.
 */
function newWorkerd({ date = '2025-01-01', flags = [], serviceUrl = '' } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'flakepool-workerd-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  mkdirSync(join(dir, 'storage'));
  const outbound = serviceUrl
    ? `external = (address = "${new URL(serviceUrl).host}", http = ())`
    : 'network = (allow = [])';
  return async (source) => {
    const objects = `durableObjectNamespaces = [(className = "Ids", uniqueKey = "ids", enableSql = true)],
      durableObjectStorage = (localDisk = "storage"), bindings = [(name = "IDS", durableObjectNamespace = "Ids")],`;
    const config = `using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (services = [
        (name = "main", worker = (${source.includes('class Ids') ? objects : ''}
          modules = [(name = "main.js", esModule = embed "main.js")], globalOutbound = "outbound",
          compatibilityDate = "${date}", compatibilityFlags = ${JSON.stringify(flags)})),
        (name = "storage", disk = (path = "storage", writable = true)),
        (name = "outbound", ${outbound}),
      ]);`;
    writeFileSync(join(dir, 'config.capnp'), config);
    const contents = `${source}
      export default { async test(_, env) { console.log('RESULT', JSON.stringify(await main(env))); } };`;
    const settings = { bundle: true, format: 'esm', platform: 'browser', external: ['cloudflare:*'] };
    await build({ ...settings, stdin: { contents, resolveDir: root }, outfile: join(dir, 'main.js') });
    const args = ['test', 'config.capnp', 'main:default'];
    const { code, stdout, stderr } = await run(join(root, 'node_modules/.bin/workerd'), args, { cwd: dir });
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(/RESULT (.*)/.exec(stdout + stderr)[1]);
  };
}

// Deployed, the clock gives the time of the last I/O. The open-source runtime's runs on, so this holds it.
const holdClock = `
  const [realNow, realTimeout] = [Date.now, setTimeout];
  let heldMs = realNow();
  Date.now = performance.now = () => heldMs;
  globalThis.setTimeout = (callback, ms) => realTimeout(() => callback((heldMs += ms)), ms);`;

describe.each([
  ['without nodejs_compat', {}, expect.stringMatching(/^ERR_INVALID_OPTION: .*nodejs_compat/)],
  ['with nodejs_compat', { flags: ['nodejs_compat'] }, 'usr_27kr3hyfmjfb3yv2a991s277z4'],
  ['with node:vm, as by default since 2026', { date: '2026-12-01' }, 'usr_27kr3hyfmjfb3yv2a991s277z4'],
])('workerd %s', (_name, options, opaque) => {
  test.each([
    ['runs', ''],
    ['moves only with I/O', holdClock],
  ])('mints on a clock that %s', async (_clock, prelude) => {
    const results = await newWorkerd(options)(`
      import * as flakepool from 'flakepool/generator';
      async function main() {
        ${prelude}
        return [await (${exercise})(flakepool, 'zero'), await (${exercise})(flakepool, 'random')];
      }`);
    expect(results).toEqual(Array(2).fill(exercised('ERR_SEQUENCE_EXHAUSTED')));
  });

  test('at the top of a module, everything can be defined and nothing minted', async () => {
    const results = await newWorkerd(options)(`
      import { createGenerator, defineIdType, defineLayout, layouts } from 'flakepool/generator';
      function attempt(call) {
        try {
          return String(call());
        } catch (error) {
          return error.code + ': ' + error.message;
        }
      }
      const layout = defineLayout({ ...layouts.snowflake, epoch: '2024-01-01' });
      const generators = [layout, layouts.unix].map((layout) => createGenerator({ layout, workerId: 1 }));
      const early = generators.map(({ next }) => attempt(next));
      const opaque = attempt(() => defineIdType('usr', { keys: [new Uint8Array(32).fill(1)] }).format('1050118621198921728'));
      const main = () => ({ early, later: generators.map(({ next }) => attempt(next)), opaque });`);
    expect(results).toEqual({
      early: Array(2).fill(expect.stringMatching(/^ERR_TIME_RANGE: .*in a handler/)),
      later: Array(2).fill(expect.stringMatching(/^\d{17,19}$/)),
      opaque,
    });
  });
});

describe("the manual's Durable Object", () => {
  const reservedAt = '2025-06-01T12:00:00Z';
  const template = codeUnder('docs/bundlers.md', 'With a fixed worker ID');
  const recipe = template.replace('TIME JUST AFTER THE RESERVATION', reservedAt);

  /** Three lives of the object, on scripted clocks: the second starts again at the time of the first. */
  async function idsOfThreeLives(source, firstMs = Date.now()) {
    const workerd = newWorkerd();
    const lives = [];
    for (const nowMs of [firstMs, firstMs, firstMs + 1]) {
      const ids = await workerd(`${source}
        Date.now = () => ${nowMs};
        async function main({ IDS }) {
          const calls = Array.from({ length: 50 }, () => IDS.get(IDS.idFromName('ids')).next());
          return (await Promise.allSettled(calls)).flatMap(({ value }) => value ?? []);
        }`);
      lives.push(ids);
    }
    return { counts: lives.map((ids) => ids.length), distinct: new Set(lives.flat()).size };
  }

  test('repeats nothing when it restarts on an earlier clock', async () => {
    expect(await idsOfThreeLives(recipe)).toEqual({ counts: [50, 0, 50], distinct: 100 });
  });

  test('would repeat IDs without its check', async () => {
    expect(await idsOfThreeLives(recipe.replace('id <= last', 'false'))).toEqual({
      counts: [50, 50, 50],
      distinct: 100,
    });
  });

  test('mints nothing from before the reservation', async () => {
    expect(await idsOfThreeLives(recipe, Date.parse(reservedAt))).toEqual({ counts: [0, 0, 50], distinct: 50 });
  });

  test('does not start until that time is filled in', async () => {
    await expect(idsOfThreeLives(template)).rejects.toThrow(/TIME JUST AFTER/);
  });

  test('mints nothing under another name', async () => {
    const main = "const main = ({ IDS }) => IDS.get(IDS.idFromName('other')).next().catch(String);";
    expect(await newWorkerd()(`${recipe}\n${main}`)).toMatch(/Only the object named ids/);
  });
});

test("the manual's fetch gets IDs from serve, and throws when it is refused", async () => {
  const service = await startService([], { FLAKEPOOL_TOKEN: 'secret' });
  onTestFinished(() => service.stop());
  const { ids, refusal } = await newWorkerd({ serviceUrl: service.url })(`
    ${codeUnder('docs/bundlers.md', 'Browsers and the edge')}
    const main = async () => ({
      ids: (await Promise.all([1, 2, 3].map(() => fetchIds('${service.url}', 'secret', 100)))).flat(),
      refusal: await fetchIds('${service.url}', 'wrong', 1).catch(String),
    });`);
  expect(new Set(ids.map(BigInt)).size).toBe(300);
  expect(refusal).toMatch(/^Error: .*token/i);
});
