// `flakepool generate` against GNU seq, as whole processes that write to the null device.
import { spawnSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { Bench } from 'tinybench';
import { type Check, checkTrails, Trail } from './check.js';
import { type Lab, succeeds } from './lab.js';
import { mean, spreadOf } from './statistics.js';

export interface CommandRate {
  name: string;
  /** Lines a second, from the start of the process to its exit. */
  rate: number;
  spread: number;
  /** The time that the same command takes to write one line. */
  startUpMs: number;
  rateAfterStartUp: number;
  check: Check | null;
}

type Command = (lines: number) => [program: string, args: string[]];

const require = createRequire(import.meta.url);
const manifest = require.resolve('flakepool/package.json');
const cli = join(dirname(manifest), require(manifest).bin.flakepool);

const generate: Command = (lines) => [process.execPath, [cli, 'generate', '--lease-count', '128', '-n', `${lines}`]];
const seq: Command = (lines) => ['seq', [`${10n ** 18n + 1n}`, `${10n ** 18n + BigInt(lines)}`]];

/** `seq` is missing where the machine has none from GNU: the others cannot count this high. */
export async function raceCommands(lab: Lab): Promise<{ lines: number; generate: CommandRate; seq?: CommandRate }> {
  const lines = lab.scaled(150_000_000);
  const hasSeq = spawnSync('seq', ['--version'], { encoding: 'utf8' }).stdout?.includes('GNU');
  const commands = hasSeq ? [generate, seq] : [generate];
  const timesMs = commands.map(() => ({ whole: [] as number[], startUp: [] as number[] }));
  for (const _round of lab.cases([1, 2, 3])) {
    for (const [index, command] of commands.entries()) {
      timesMs[index].startUp.push(await timeOnce(lab, command, 1));
      timesMs[index].whole.push(await timeOnce(lab, command, lines));
    }
  }
  const check = await checkGenerate(lab, lab.scaled(1_000_000));
  lab.judge('flakepool generate', check);
  const [ours, theirs] = timesMs.map(({ whole, startUp }) => ({
    rate: (1000 * lines) / mean(whole),
    spread: spreadOf(whole),
    startUpMs: mean(startUp),
    rateAfterStartUp: (1000 * lines) / Math.max(mean(whole) - mean(startUp), 1),
  }));
  return {
    lines,
    generate: { name: 'flakepool generate', ...ours, check },
    seq: theirs && { name: 'GNU seq', ...theirs, check: null },
  };
}

async function timeOnce(lab: Lab, command: Command, lines: number): Promise<number> {
  const bench = new Bench({ throws: true, warmup: false, time: 0, iterations: 1 });
  bench.add('command', () => succeeds(lab.start(...command(lines), ['ignore', 'ignore', 'pipe'])), { async: true });
  const [{ result }] = await bench.run();
  if (result.state !== 'completed') throw new Error(`Timing a command ended as ${result.state}.`);
  return result.totalTime;
}

/** What goes to the null device cannot be read back, so this is another run of the same command, into a pipe. */
async function checkGenerate(lab: Lab, lines: number): Promise<Check> {
  const child = lab.start(...generate(lines), ['ignore', 'pipe', 'inherit']);
  const trail = new Trail();
  createInterface({ input: child.stdout as Readable }).on('line', (line) => trail.note(line));
  await succeeds(child);
  const check = checkTrails([trail]);
  if (check.drawn !== lines) lab.faults.push(`flakepool generate: wrote ${check.drawn} IDs, not ${lines}`);
  return check;
}
