// Rates as the suites ask for them.
import type { Lab } from '../lab.js';
import { peerNames } from './peers.js';
import type { Rate } from './rate.js';
import { isFlakepool, nameOf, type Subject } from './subject.js';

export interface Row<Of extends Subject = Subject> extends Rate {
  name: string;
  subject: Of;
}

export type PeerRow = Row<Extract<Subject, { kind: 'peer' }>>;

const timedMs = 800;

export function measure<Of extends Subject>(lab: Lab, subject: Of): Promise<Row<Of>> {
  return lab.once(Object.entries(subject).sort(), async () => {
    const name = nameOf(subject);
    const rate = await lab.probe('rate', { subject, timedMs: lab.scaled(timedMs) });
    if (rate.check && isFlakepool(subject)) lab.judge(JSON.stringify(subject), rate.check);
    return { name, subject, ...rate };
  });
}

/** One after another. */
export async function measureEach<Of extends Subject>(lab: Lab, subjects: readonly Of[]): Promise<Row<Of>[]> {
  const rows = [];
  for (const subject of subjects) rows.push(await measure(lab, subject));
  return rows;
}

/** Fastest first. */
export async function measurePeers(lab: Lab, workerIds: number): Promise<PeerRow[]> {
  const names = workerIds === 1 ? peerNames : lab.cases(peerNames);
  const subjects = names.map((name) => ({ kind: 'peer', workerIds, call: 'next', name }) as const);
  return (await measureEach(lab, subjects)).sort((a, b) => b.rate - a.rate);
}

/** The fastest that repeated no ID in this run. */
export async function bestPeer(lab: Lab, workerIds: number): Promise<PeerRow> {
  const best = (await measurePeers(lab, workerIds)).find(({ check }) => check?.duplicates === 0);
  if (!best) throw new Error('Every peer repeated an ID, so there is none to compare with.');
  return best;
}
