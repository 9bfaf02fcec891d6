// Whether the processes of a cluster, all given the same options, ever answer with the same ID.
import { layouts } from 'flakepool';
import { type Check, checkTrails, type Trail } from '../check.js';
import { load, startServer } from '../http-load.js';

const mostTries = 6;

export default async function checkCluster(spec: { processes: number; durationMs: number }): Promise<Check> {
  await using server = await startServer(spec.processes);
  const trails: Trail[] = [];
  // The check would prove nothing if one process had given every answer.
  for (let tries = 0; tries < mostTries; tries++) {
    trails.push(...(await load(`${server.url}/mint`, spec.durationMs * 2 ** tries)));
    const seen = trails.flatMap(({ ids }) => ids.slice(0, 1)).map((id) => layouts.snowflake.decode(BigInt(id)).worker);
    if (server.processes.every(({ workerIds }) => workerIds.some((id) => seen.includes(id))))
      return checkTrails(trails);
  }
  throw new Error(`Not all of the cluster's ${spec.processes} processes answered.`);
}
