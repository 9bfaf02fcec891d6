// Runs each measurement in a process of its own, so that no row inherits another's heap, lease or optimised code.
import { type ChildProcess, type StdioOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Check, faultsIn } from './check.js';

interface Probes {
  cluster: typeof import('./probes/cluster.js').default;
  exhaustion: typeof import('./probes/exhaustion.js').default;
  idle: typeof import('./probes/idle.js').default;
  rate: typeof import('./probes/rate.js').default;
  route: typeof import('./probes/route.js').default;
  start: typeof import('./probes/start.js').default;
  stream: typeof import('./probes/stream.js').default;
  'take-loop': typeof import('./probes/take-loop.js').default;
}

export type Effort = 'full' | 'quick' | 'smoke';

const shareOfTime: Record<Effort, number> = { full: 1, quick: 0.25, smoke: 0.004 };
const longestProcessMs = 120_000;
const probeHost = fileURLToPath(new URL('probe-host.js', import.meta.url));

export class Lab {
  /** Promises that flakepool's IDs broke. Any one fails the run. */
  readonly faults: string[] = [];
  readonly #effort: Effort;
  readonly #dir = mkdtempSync(join(tmpdir(), 'flakepool-bench-'));
  readonly #running = new Set<ChildProcess>();
  readonly #results = new Map<string, Promise<unknown>>();
  #started = 0;

  constructor(effort: Effort) {
    this.#effort = effort;
  }

  /** A duration or count of the full run, cut down to this run's effort. */
  scaled(full: number): number {
    return Math.ceil(full * shareOfTime[this.#effort]);
  }

  /** The cases to run: a smoke run takes only the first. */
  cases<Case>(all: readonly Case[]): readonly Case[] {
    return this.#effort === 'smoke' ? all.slice(0, 1) : all;
  }

  /** Starts a program with a lease directory of its own, and no store but that. */
  start(command: string, args: readonly string[], stdio: StdioOptions): ChildProcess {
    const env = {
      ...process.env,
      FLAKEPOOL_STATE_DIR: join(this.#dir, `${this.#started++}`),
      FLAKEPOOL_STORE: undefined,
    };
    const child = spawn(command, args, { env, stdio, timeout: longestProcessMs, serialization: 'advanced' });
    this.#running.add(child);
    return child.on('close', () => this.#running.delete(child));
  }

  async probe<Name extends keyof Probes>(
    name: Name,
    spec: Parameters<Probes[Name]>[0],
  ): Promise<Awaited<ReturnType<Probes[Name]>>> {
    const child = this.start(process.execPath, [probeHost, name, JSON.stringify(spec)], ['ignore', 'pipe', 2, 'ipc']);
    // Kept out of the report. The pipe also holds 'close' back until any server that the probe started has ended.
    child.stdout?.on('data', (chunk) => process.stderr.write(chunk));
    let result: Awaited<ReturnType<Probes[Name]>> | undefined;
    child.on('message', (message) => {
      result = message as typeof result;
    });
    await succeeds(child);
    if (result === undefined) throw new Error(`The ${name} probe ended without a result for ${JSON.stringify(spec)}.`);
    return result;
  }

  /** Measures once in a run, so that a row shown by two suites has one figure. */
  once<Result>(key: unknown, measure: () => Promise<Result>): Promise<Result> {
    const name = JSON.stringify(key);
    if (!this.#results.has(name)) this.#results.set(name, measure());
    return this.#results.get(name) as Promise<Result>;
  }

  /** Holds IDs that came from flakepool to its promises. */
  judge(row: string, check: Check, allowedLeadMs = 0): void {
    for (const fault of faultsIn(check, allowedLeadMs)) this.faults.push(`${row}: ${fault}`);
  }

  async close(): Promise<void> {
    const ended = [...this.#running].map((child) => once(child, 'close'));
    for (const child of this.#running) child.kill();
    await Promise.allSettled(ended);
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Waits for the process to end, and throws unless it ended well. */
export async function succeeds(child: ChildProcess): Promise<void> {
  let said = '';
  child.stderr?.on('data', (chunk) => {
    said += chunk;
  });
  const [code, signal] = await once(child, 'close');
  if (code === 0) return;
  throw new Error(`${child.spawnargs.join(' ')} ended with ${signal ?? `exit code ${code}`}. ${said}`.trim());
}
