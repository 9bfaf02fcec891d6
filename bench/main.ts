import { Lab } from './lab.js';
import { toText } from './report/table.js';
import { targets } from './suites/targets.js';

const lab = new Lab(process.argv.includes('--quick') ? 'quick' : 'full');
try {
  for (const table of (await targets.run(lab)).tables) console.log(`${toText(table)}\n`);
} finally {
  lab.close();
}
for (const fault of lab.faults) console.error(`FAILED ${fault}`);
if (lab.faults.length > 0) process.exitCode = 1;
