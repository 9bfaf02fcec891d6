// Processes count one record of the host store up by compare-and-set, and no step may be won twice.
// It needs only the build, so that it runs on any system: node test/lease/host-race.js [STEPS_EACH]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { HostStore } from '../../dist/lease/stores/host/store.js';

const [stepsEach = '1000', sharedDir, name] = process.argv.slice(2);
const rivals = ['a', 'b', 'c'];

function compete() {
  const store = new HostStore({ dir: sharedDir, scope: { namespace: 'n', family: 'family-a' } });
  const won = [];
  for (let attempt = 0; won.length < Number(stepsEach); attempt++) {
    const found = store.sendSync({ op: 'read', identities: ['1'] }).records;
    const [owner, boundMs] = [name + attempt, (found[0]?.boundMs ?? 0) + 1];
    const { records } = store.sendSync({ op: 'take', identities: ['1'], owner, found, boundMs });
    if (records[0]?.owner === owner) won.push(boundMs);
  }
  fs.writeFileSync(join(sharedDir, `${name}.json`), JSON.stringify(won));
}

async function judge() {
  const dir = fs.mkdtempSync(join(tmpdir(), 'flakepool-race-'));
  process.on('exit', () => fs.rmSync(dir, { recursive: true, force: true }));
  const start = (rival) =>
    spawn(process.execPath, [fileURLToPath(import.meta.url), stepsEach, dir, rival], { stdio: 'inherit' });
  await Promise.all(rivals.map((rival) => once(start(rival), 'exit')));
  const steps = rivals.flatMap((rival) => JSON.parse(fs.readFileSync(join(dir, `${rival}.json`), 'utf8')));
  const twice = steps.length - new Set(steps).size;
  const highest = steps.reduce((a, b) => Math.max(a, b));
  console.log(`${process.platform}: ${steps.length} steps won, up to ${highest}, ${twice} of them twice`);
  process.exitCode = twice === 0 && highest === steps.length ? 0 : 1;
}

if (name) compete();
else await judge();
