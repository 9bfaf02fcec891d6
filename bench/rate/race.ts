// Compares rates. A machine's speed drifts from one second to the next, so the entrants take short turns, and a ratio
// is the median over the rounds. Each has a process to itself, so the compiler treats their shared loops alike.
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { Check } from '../check.js';
import { type Lab, succeeds } from '../lab.js';
import { millions, percent, times } from '../report/format.js';
import { median } from '../statistics.js';
import { goal, type Line } from '../suite.js';
import type { Plan, Turn } from './runner.js';
import type { Sources } from './source.js';
import * as common from './sources.js';

export interface Entrant {
  url: string;
  name: string;
  argument: unknown;
}

/** The median of each figure of its turns. */
export interface Result extends Turn {
  turns: Turn[];
  check: Check | null;
}

/** For a module that exports `url = import.meta.url` and `sources`: gives the function that names an entrant of it. */
export function entrantsOf<Own extends Sources>({ url }: { url: string; sources: Own }) {
  return <Name extends keyof Own & string>(name: Name, ...[argument]: Parameters<Own[Name]>): Entrant => ({
    url,
    name,
    argument,
  });
}

export const entrant = entrantsOf(common);

const entrantFile = fileURLToPath(new URL('entrant.js', import.meta.url));

/** An entrant that runs alone has one long turn. */
export async function race(lab: Lab, entrants: readonly Entrant[], rounds = 9): Promise<Result[]> {
  const [turns, turnMs] =
    entrants.length === 1 ? [1, lab.scaled(800)] : [lab.scaled(rounds), Math.min(lab.scaled(400), 100)];
  const warmUpMs = Math.min(lab.scaled(2400), 600);
  const plan: Plan = { warmUpMs, longestWakingMs: warmUpMs, leadInMs: Math.min(turnMs / 4, 100), turnMs, turns };
  const running = [];
  for (const each of entrants) running.push({ ...(await start(lab, each, plan)), turns: [] as Turn[] });
  for (let round = 0; round < turns; round++) {
    for (const { ask, turns } of running) turns.push(await ask<Turn>('turn'));
  }
  const results = [];
  for (const [index, { ask, ended, turns }] of running.entries()) {
    const { check, isPeer } = await ask<{ check: Check | null; isPeer?: boolean }>('check');
    await ended;
    if (check && !isPeer) lab.judge(JSON.stringify(entrants[index].argument ?? entrants[index].name), check);
    const middle = (key: keyof Turn) => median(turns.map((turn) => turn[key] ?? 0));
    const viaRings = turns[0].viaRings === null ? null : middle('viaRings');
    results.push({ rate: middle('rate'), cpu: middle('cpu'), viaRings, turns, check });
  }
  return results;
}

async function start(lab: Lab, entrant: Entrant, plan: Plan) {
  const args = [...process.execArgv, entrantFile, JSON.stringify(entrant), JSON.stringify(plan)];
  const child = lab.start(lab.node, args, ['ignore', 'ignore', 'inherit', 'ipc']);
  const ended = succeeds(child);
  const answer = async () => (await Promise.race([once(child, 'message'), ended]))?.[0];
  await answer();
  return {
    ask<Answer>(order: 'turn' | 'check'): Promise<Answer> {
      child.send(order);
      return answer();
    },
    ended,
  };
}

export function ratiosOf(ours: { turns: Turn[] }, baseline: { turns: Turn[] }): number[] {
  return ours.turns.map(({ rate }, round) => rate / baseline.turns[round].rate);
}

export const ratioOf = (ours: { turns: Turn[] }, baseline: { turns: Turn[] }) => median(ratiosOf(ours, baseline));

export function ratioGoal(what: string, ours: Result, baseline: Result, target: number): Line {
  const rings = ours.viaRings === null ? '' : `, ${percent(ours.viaRings, 0)} by ring`;
  const line = goal(
    what,
    ratioOf(ours, baseline),
    '≥',
    target,
    times,
    `${millions(ours.rate)} / ${millions(baseline.rate)}${rings}`,
  );
  return { ...line, figures: { ...line.figures, ours, baseline } };
}

/** A row that races two entrants. */
export const duel = (what: string, ours: Entrant, baseline: Entrant, target: number) => async (lab: Lab) => {
  const results = await race(lab, [ours, baseline]);
  return ratioGoal(what, results[0], results[1], target);
};
