// Times whole processes, from start to exit.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { type Lab, succeeds } from './lab.js';
import { median } from './statistics.js';

export type Command = [program: string, ...args: string[]];

const require = createRequire(import.meta.url);
const manifest = require.resolve('flakepool/package.json');
const cli = join(dirname(manifest), require(manifest).bin.flakepool);

export const flakepool = (lab: Lab, ...args: string[]): Command => [lab.node, cli, ...args];

/** Runs the commands in turn, `rounds` times over, into the null device. Gives the median milliseconds of each. */
export async function timeCommands(lab: Lab, commands: readonly Command[], rounds = 3): Promise<number[]> {
  const timesMs = commands.map((): number[] => []);
  for (let round = 0; round < lab.scaled(rounds); round++) {
    for (const [index, [program, ...args]] of commands.entries()) {
      const startedMs = performance.now();
      await succeeds(lab.start(program, args, ['ignore', 'ignore', 'pipe']));
      timesMs[index].push(performance.now() - startedMs);
    }
  }
  return timesMs.map(median);
}
