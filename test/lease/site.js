// A namespace in a store, with ticks of a second and so few IDs in each that its pools mint them all.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import * as flakepool from '../../dist/index.js';
import { eventually } from '../support/load.js';
import { cliPath, start } from '../support/process.js';
import { freshNamespace } from '../support/stores.js';

/** `url` is the store's. Every ID that the site's pools mint goes into `ids`. */
export function site({ url }, workerBits, own, ids, namespace = freshNamespace()) {
  const shape = { epoch: 1e12, tickMs: 1000, bits: { timestamp: 41, worker: workerBits, sequence: 1 } };
  const layout = flakepool.defineLayout(shape);
  const options = { url, namespace, ttlMs: 3000 };
  const lease = (more) => flakepool.storeLease({ ...options, ...more });
  const flags = `--epoch ${shape.epoch} --tick-ms 1000 --bits timestamp=41,worker=${workerBits},sequence=1 --ttl-ms 3000`;
  const collector = () => {
    let count = 0;
    return {
      add(batch) {
        ids.push(...batch);
        count += batch.length;
      },
      mints: (from = count) => eventually(() => count > from),
    };
  };
  /** Starts a line of the manual, whose ranges are for ten worker bits. `to` is the site to move to. */
  function launch(line, to) {
    const scaled = line.replace(/\b\d+\b/g, (workerId) => workerId >> (10 - workerBits));
    const args = `${scaled.replace(/^.*flakepool /, '')} ${flags} --namespace ${namespace}`.split(' ');
    return start(process.execPath, [cliPath, ...args], { env: { FLAKEPOOL_STORE: url, FLAKEPOOL_MOVE_TO: to?.url } });
  }
  return {
    url,
    layout,
    namespace,
    lease,
    launch,
    entries: () => flakepool.listLeases(lease(), { layout }),
    async follow(line, to) {
      const { code, stdout, stderr } = await launch(line, to).done;
      expect(code, stderr).toBe(0);
      return stdout;
    },
    async pool(more) {
      const warnings = [];
      const onWarning = ({ reason }) => warnings.push(reason);
      const pool = flakepool.getPool({ name: freshNamespace(), workerIds: lease(more), layout, threads: 0, onWarning });
      const { add, mints } = collector();
      const done = (async () => {
        while (pool.health().code !== 'ERR_CLOSED') await pool.take(2 * more.count).then(add, () => sleep(100));
      })();
      const close = () => Promise.all([pool.close(), done]);
      own({ close });
      await mints();
      return { close, mints, warnings, workerIds: pool.workerIds };
    },
    async process(more) {
      const task = JSON.stringify({ lease: { ...options, ...more }, layout: shape });
      const { child, done } = start(process.execPath, ['test/lease/minter.js', task], { timeout: 150_000 });
      own({ close: () => child.kill('SIGKILL') && done });
      const { add, mints } = collector();
      const warnings = [];
      let refusals = 0;
      createInterface(child.stdout).on('line', (line) => (line ? add(line.split(',').map(BigInt)) : refusals++));
      createInterface(child.stderr).on('line', (reason) => warnings.push(reason));
      await mints();
      const isRefused = (from = refusals) => eventually(() => refusals > from);
      return { mints, warnings, isRefused, freeze: () => child.kill('SIGSTOP'), wake: () => child.kill('SIGCONT') };
    },
  };
}
