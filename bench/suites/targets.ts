// The speeds that flakepool is tuned to, each as a ratio to a ceiling or to a baseline from the same run.
import { ceilingOf } from '../check.js';
import { type CommandRate, raceCommands } from '../commands.js';
import { bestPeer, measure } from '../rate/rows.js';
import type { Call } from '../rate/subject.js';
import { checkColumns, rateTable } from '../report/columns.js';
import { count, millions, ms, percent, plusMinus, times } from '../report/format.js';
import { goal, goalTable } from '../report/goal.js';
import { tableOf } from '../report/table.js';
import type { Suite } from './suite.js';

export const targets: Suite = {
  name: 'targets',
  about: 'each tuned path as a ratio to its ceiling or baseline',
  async run(lab) {
    const pool = (call: Call, workerIds: number) => measure(lab, { kind: 'pool', workerIds, call });
    const fill1 = await pool('fill', 1);
    const fill32 = await pool('fill', 32);
    const fill128 = await pool('fill', 128);
    const fill1024 = await pool('fill', 1024);
    const copy = await measure(lab, { kind: 'bareCopy' });
    const next = await pool('next', 32);
    const read = await measure(lab, { kind: 'bareRead' });
    const peer = await bestPeer(lab, 1);
    const text = await pool('nextString', 32);
    const peerText = await measure(lab, { ...peer.subject, call: 'nextString' });
    const generator = await measure(lab, { kind: 'generator', workerIds: 1, call: 'next' });
    const { lines, generate, seq } = await raceCommands(lab);

    const goals = [
      goal('fill, 1 worker ID: share of the ceiling', fill1.rate / ceilingOf(1), '≥', 0.98, percent),
      goal('fill, 32 worker IDs: share of the ceiling', fill32.rate / ceilingOf(32), '≥', 0.98, percent),
      goal('fill, 128 worker IDs: share of the ceiling', fill128.rate / ceilingOf(128), '≥', 0.95, percent),
      goal('fill, 1,024 worker IDs: share of a bare copy', fill1024.rate / copy.rate, '≥', 1 / 3, percent),
      goal('next(), 32 worker IDs: cost against a bare read', read.rate / next.rate, '≤', 2, times),
      goal(`next(), 32 worker IDs: rate against ${peer.name}`, next.rate / peer.rate, '≥', 12, times),
      goal(`nextString(), 32 worker IDs: rate against ${peer.name}`, text.rate / peerText.rate, '≥', 4, times),
      goal('createGenerator().next(): share of the ceiling', generator.rate / ceilingOf(1), '≥', 0.98, percent),
      goal('generate, 128 worker IDs: rate against GNU seq', seq ? generate.rate / seq.rate : null, '≥', 2, times),
    ];
    const rows = [fill1, fill32, fill128, fill1024, copy, next, read, peer, text, peerText, generator];
    const commands = seq ? [generate, seq] : [generate];
    const peerNote = `${peer.name} was the fastest peer that repeated no ID, at one worker ID.`;
    return {
      data: { goals, rows, commands },
      tables: [
        goalTable('Targets', goals, peerNote),
        rateTable('The rates behind them', rows),
        commandTable(lines, commands),
      ],
    };
  },
};

function commandTable(lines: number, commands: readonly CommandRate[]) {
  return tableOf(
    `Writing ${count(lines)} lines of 19 digits to the null device`,
    commands,
    [
      ['', ({ name }) => name],
      ['lines/s', ({ rate }) => millions(rate)],
      ['spread', ({ spread }) => plusMinus(spread)],
      ['start-up', ({ startUpMs }) => ms(startUpMs)],
      ['without start-up', ({ rateAfterStartUp }) => millions(rateAfterStartUp)],
      ...checkColumns,
    ],
    'The target is judged on lines/s, which includes start-up and exit. The IDs checked are those of another run of ' +
      'the same command, into a pipe.',
  );
}
