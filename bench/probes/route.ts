// A route that mints an ID against the same route with a constant, in one server process.
import { type Check, checkTrails, type Trail } from '../check.js';
import { load, startServer } from '../http-load.js';
import { mean, spreadOf, sum } from '../statistics.js';

export interface RouteRate {
  /** Requests a second. */
  rate: number;
  spread: number;
  /** The server's, in cores. Well under one, the client set the pace. */
  cpu: number;
  cpuMsPerRequest: number;
  check: Check | null;
}

type Round = Awaited<ReturnType<typeof runRound>>;

export default async function compareRoutes({ pairs, timedMs }: { pairs: number; timedMs: number }) {
  await using server = await startServer(1);
  const rounds = { mint: [] as Round[], same: [] as Round[] };
  const paths = ['mint', 'same'] as const;
  for (const path of paths) await load(`${server.url}/${path}`, timedMs);
  for (let pair = 0; pair < pairs; pair++) {
    // Each goes first in turn, so that a drift in the machine's speed favours neither.
    for (const path of pair % 2 ? paths.toReversed() : paths)
      rounds[path].push(await runRound(server.url, path, timedMs));
  }
  return {
    mint: summarise(rounds.mint, checkTrails(rounds.mint.flatMap(({ trails }) => trails))),
    constant: summarise(rounds.same, null),
    pairRatios: rounds.mint.map(({ rate }, pair) => rate / rounds.same[pair].rate),
  };
}

/** The lead-in opens the connections, and lets the pool's threads wake for one route and fall asleep for the other. */
async function runRound(url: string, path: string, timedMs: number) {
  const leadInMs = timedMs / 2;
  const cpuBeforeMs = await serverCpuMs(url);
  let trails: Trail[] = [];
  // A busy machine can let a short round pass without one answer.
  for (let durationMs = leadInMs + timedMs; spanOf(trails).spanMs <= 0; durationMs *= 2) {
    trails = await load(`${url}/${path}`, durationMs);
  }
  const cpuMs = (await serverCpuMs(url)) - cpuBeforeMs;
  const clocksMs = trails.flatMap((trail) => trail.clocksMs);
  const { endMs, spanMs } = spanOf(trails);
  const countedMs = Math.min(timedMs, spanMs);
  const rate = (1000 * clocksMs.filter((clockMs) => clockMs > endMs - countedMs).length) / countedMs;
  return { rate, cpuMs, spanMs, requests: clocksMs.length, trails: path === 'mint' ? trails : [] };
}

/** From the first answer to the last. */
function spanOf(trails: readonly Trail[]) {
  const endsMs = trails.flatMap(({ clocksMs }) => [...clocksMs.slice(0, 1), ...clocksMs.slice(-1)]);
  const endMs = Math.max(...endsMs);
  return { endMs, spanMs: endMs - Math.min(...endsMs) };
}

async function serverCpuMs(url: string): Promise<number> {
  const { user, system } = (await (await fetch(`${url}/cpu`)).json()) as NodeJS.CpuUsage;
  return (user + system) / 1000;
}

function summarise(rounds: readonly Round[], check: Check | null): RouteRate {
  const total = (key: 'cpuMs' | 'spanMs' | 'requests') => sum(rounds.map((round) => round[key]));
  const rates = rounds.map(({ rate }) => rate);
  return {
    rate: mean(rates),
    spread: spreadOf(rates),
    cpu: total('cpuMs') / total('spanMs'),
    cpuMsPerRequest: total('cpuMs') / total('requests'),
    check,
  };
}
