// A route that mints an ID against the same route with a constant, in one server process.
//
// A machine's speed drifts, from one second to the next, by more than an ID costs. So the routes take turns many times
// a second, on one connection and without a pause.
import { type Check, checkTrails, Trail } from '../check.js';
import { load, startServer } from '../http-load.js';
import { mean, spreadOf } from '../statistics.js';

export interface RouteRate {
  /** Requests a second. */
  rate: number;
  spread: number;
  check: Check | null;
}

export interface Comparison {
  mint: RouteRate;
  constant: RouteRate;
  /** Twice the standard error of the ratio of their rates. */
  margin: number;
  /** The server's, in cores. Well under one, the client set the pace. */
  cpu: number;
}

const warmUpShare = 0.2;

export default async function compareRoutes(spec: { pairs: number; roundSize: number }): Promise<Comparison> {
  const { pairs, roundSize } = spec;
  await using server = await startServer(1);
  const paths = ['/mint', '/same'].flatMap((path) => new Array<string>(roundSize).fill(path));
  const warmUpPairs = Math.ceil(pairs * warmUpShare);
  const cpuBeforeMs = await serverCpuMs(server.url);
  const { trail, timesMs } = await load(server.url, paths, (warmUpPairs + pairs) * paths.length);
  const cpu = ((await serverCpuMs(server.url)) - cpuBeforeMs) / (timesMs[timesMs.length - 1] - timesMs[0]);

  const roundsMs = (offset: number) =>
    Array.from({ length: pairs }, (_, pair) => {
      const before = (warmUpPairs + pair) * paths.length + offset - 1;
      return timesMs[before + roundSize] - timesMs[before];
    });
  const [mintMs, constantMs] = [roundsMs(0), roundsMs(roundSize)];
  const rateOf = (eachMs: number[]) => ({ rate: (1000 * roundSize) / mean(eachMs), spread: spreadOf(eachMs) });

  const minted = new Trail();
  for (const [index, id] of trail.ids.entries()) {
    if (paths[index % paths.length] === '/mint') minted.note(id, trail.clocksMs[index]);
  }
  const ratio = mean(constantMs) / mean(mintMs);
  const residuals = constantMs.map((ms, pair) => (ms - ratio * mintMs[pair]) / mean(mintMs));
  return {
    mint: { ...rateOf(mintMs), check: checkTrails([minted]) },
    constant: { ...rateOf(constantMs), check: null },
    margin: (2 * Math.hypot(...residuals)) / pairs,
    cpu,
  };
}

async function serverCpuMs(url: string): Promise<number> {
  const { user, system } = (await (await fetch(`${url}/cpu`)).json()) as NodeJS.CpuUsage;
  return (user + system) / 1000;
}
