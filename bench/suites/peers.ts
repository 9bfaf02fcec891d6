// flakepool beside other libraries, with the controls that show where its speed comes from.
import { peersChart } from '../charts/peers.js';
import { bestPeer, measure, measureEach, measurePeers } from '../rate/rows.js';
import type { Call, Subject } from '../rate/subject.js';
import { rateTable } from '../report/columns.js';
import type { Suite } from './suite.js';

const pool = (call: Call, workerIds: number): Subject => ({ kind: 'pool', workerIds, call });
const generator: Subject = { kind: 'generator', workerIds: 1, call: 'next' };
const inline = (call: 'next' | 'fill'): Subject => ({ kind: 'inline', workerIds: 32, call });

export const peers: Suite = {
  name: 'peers',
  about: 'other libraries, at one worker ID and at 32, and a loop with no threads',
  async run(lab) {
    const ours = await measureEach(lab, lab.cases([pool('fill', 1), pool('next', 1), generator]));
    const theirs = await measurePeers(lab, 1);
    const uuid = await measure(lab, { kind: 'uuid' });
    const oursAt32 = await measureEach(lab, [pool('fill', 32), pool('next', 32), pool('nextString', 32)]);
    const theirsAt32 = await measurePeers(lab, 32);
    const controls = await measureEach(lab, [inline('fill'), inline('next')]);

    const best = await bestPeer(lab, 32);
    const one = [...ours, ...theirs];
    const many = [...oursAt32, ...controls, ...theirsAt32];
    return {
      data: { rows: [...one, uuid, ...many] },
      tables: [
        rateTable(
          'One worker ID',
          [...one, uuid],
          'The sequence of nodejs-snowflake has 10 bits, so its ceiling is a quarter of the others.',
        ),
        rateTable(
          '32 worker IDs',
          many,
          'A peer is given 32 generators, which take turns. The inline loops have no threads and no lease, and spin to wait.',
        ),
      ],
      chart: peersChart([
        { heading: '32 worker IDs', rows: [...oursAt32, ...controls, { ...best, name: `best peer: ${best.name}` }] },
        { heading: '1 worker ID', rows: one },
        { heading: 'For scale', rows: [uuid] },
      ]),
    };
  },
};
