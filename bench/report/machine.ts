// Where and when the figures were taken.
import { readFileSync } from 'node:fs';
import { arch, availableParallelism, cpus, loadavg, totalmem, type } from 'node:os';
import { peerNames } from '../rate/peers.js';

const packages = [...peerNames, 'fastify', 'autocannon', 'tinybench'];

export function describeMachine() {
  const versionOf = (path: string): string => JSON.parse(readFileSync(new URL(path, import.meta.url), 'utf8')).version;
  return {
    date: new Date().toISOString().slice(0, 10),
    processor: cpus()[0]?.model.trim() ?? 'an unknown processor',
    cores: availableParallelism(),
    memoryBytes: totalmem(),
    system: `${type()} ${arch()}`,
    node: process.versions.node,
    loadAverage: loadavg()[0],
    versions: {
      flakepool: versionOf('../../../package.json'),
      ...Object.fromEntries(packages.map((name) => [name, versionOf(`../../../node_modules/${name}/package.json`)])),
    },
  };
}

export function machineText(machine: ReturnType<typeof describeMachine>): string {
  const { date, processor, cores, memoryBytes, system, node, loadAverage, versions } = machine;
  const named = Object.entries(versions).map(([name, version]) => `${name} ${version}`);
  return (
    `${processor}, ${cores} cores, ${Math.round(memoryBytes / 2 ** 30)} GiB, ${system}, Node ${node}, on ${date}. ` +
    `Load average at the start: ${loadAverage.toFixed(2)}.\n${named.join(', ')}.`
  );
}
