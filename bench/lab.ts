// Runs each measurement in a process of its own, so that none inherits another's heap, lease or optimised code.
import { type ChildProcess, type StdioOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { type Check, faultsIn } from './check.js';
import { buildRelease } from './release.js';

/** The default export of a module that measures something. Its spec and result travel as JSON. */
export interface Probe<Spec, Result> {
  /** The module's `import.meta.url`. */
  url: string;
  measure(spec: Spec): Promise<Result>;
}

const shareOfTime = { full: 1, quick: 0.25, smoke: 0.004 };
const longestProcessMs = 120_000;
const probeHost = fileURLToPath(new URL('probe-host.js', import.meta.url));

export class Lab {
  /** Promises that flakepool's IDs broke, and rows that could not be measured. Any one fails the run. */
  readonly faults: string[] = [];
  /** For a row's files. It is removed at exit. */
  readonly dir = mkdtempSync(join(tmpdir(), 'flakepool-bench-'));
  /** The program that runs what is measured. */
  node = process.execPath;
  readonly #effort: keyof typeof shareOfTime;
  readonly #running = new Set<ChildProcess>();
  readonly #releaseCommit: string;
  #releaseHarness: URL | undefined;
  #started = 0;

  constructor(effort: keyof typeof shareOfTime, releaseCommit: string) {
    this.#effort = effort;
    this.#releaseCommit = releaseCommit;
    process.on('exit', () => {
      for (const child of this.#running) child.kill('SIGKILL');
      rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
    });
  }

  /** A duration or count of the full run, cut down to this run's effort. */
  scaled(full: number): number {
    return Math.ceil(full * shareOfTime[this.#effort]);
  }

  /** The cases to run: a smoke run takes only the first. */
  cases<Case>(all: readonly Case[]): readonly Case[] {
    return this.#effort === 'smoke' ? all.slice(0, 1) : all;
  }

  /** Starts a program with a lease directory of its own, and no store but that. It ends with its row at the latest. */
  start(command: string, args: readonly string[], stdio: StdioOptions): ChildProcess {
    const env = {
      ...process.env,
      FLAKEPOOL_STATE_DIR: join(this.dir, `${this.#started++}`),
      FLAKEPOOL_STORE: 'host:',
    };
    const child = spawn(command, args, { env, stdio, timeout: longestProcessMs });
    this.#running.add(child);
    return child.on('close', () => this.#running.delete(child));
  }

  async probe<Spec, Result>({ url }: Probe<Spec, Result>, spec: NoInfer<Spec>): Promise<Result> {
    const child = this.start(this.node, [probeHost, url, JSON.stringify(spec)], ['ignore', 'pipe', 'inherit']);
    const [result] = await Promise.all([text(child.stdout as Readable), succeeds(child)]);
    return JSON.parse(result);
  }

  /** The same probe or entrant, with the last release as its `flakepool`. That is built the first time. */
  released<Module extends { url: string }>(module: Module): Module {
    this.#releaseHarness ??= buildRelease(this.#releaseCommit, join(this.dir, 'release'));
    return { ...module, url: module.url.replace(new URL('.', import.meta.url).href, this.#releaseHarness.href) };
  }

  /** Holds IDs that came from flakepool to its promises. */
  judge(row: string, check: Check, allowedLeadMs = 0): void {
    for (const fault of faultsIn(check, allowedLeadMs)) this.faults.push(`${row}: ${fault}`);
  }

  async endProcesses(): Promise<void> {
    const ended = [...this.#running].map((child) => once(child, 'close'));
    for (const child of this.#running) child.kill();
    await Promise.allSettled(ended);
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
