// Whether the processes of a cluster, all given the same options, ever answer with the same ID.
import { layouts } from 'flakepool';
import { type Check, checkTrails, type Trail } from '../check.js';
import { load, startServer } from '../http-load.js';

const connectionsPerProcess = 2;
const mostTries = 10;

export default async function checkCluster(spec: { processes: number; requestsEach: number }): Promise<Check> {
  await using server = await startServer(spec.processes);
  const trails: Trail[] = [];
  // The check would prove nothing if one process had given every answer.
  for (let tries = 0; tries < mostTries; tries++) {
    const loads = Array.from({ length: connectionsPerProcess * spec.processes }, () =>
      load(server.url, ['/mint'], spec.requestsEach),
    );
    trails.push(...(await Promise.all(loads)).map(({ trail }) => trail));
    const seen = trails.map(({ ids }) => layouts.snowflake.decode(BigInt(ids[0])).worker);
    if (server.processes.every(({ workerIds }) => workerIds.some((id) => seen.includes(id))))
      return checkTrails(trails);
  }
  throw new Error(`Not all of the cluster's ${spec.processes} processes answered.`);
}
