// Real processes that fight over a few worker IDs. Every wait is for something seen in their logs, never for a time,
// so a loaded machine only makes a fight longer.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Audit } from './fight-log.js';

const script = fileURLToPath(new URL('./fight-contender.js', import.meta.url));
const waitLimitMs = 40_000;
export const ttlMs = 400;

export class Arena {
  audit = new Audit();
  /** Those that have not been killed or closed. */
  contenders = [];
  counts = { kills: 0, stops: 0, closes: 0, threadKills: 0 };
  #dir = mkdtempSync(join(tmpdir(), 'flakepool-fight-'));
  #all = [];
  #store;
  #lease;
  #failure;

  /** `store` is `{ kind, url, durable }`. There are worker IDs for `places` contenders, who want `count` each. */
  constructor(store, places, count = 1) {
    this.places = places;
    this.workerIds = places * count;
    this.#store = { ...store, dir: join(this.#dir, 'leases') };
    this.#lease = { count, among: `0-${this.workerIds - 1}`, ttlMs, namespace: randomUUID() };
    process.on('exit', this.#abandon);
  }

  enter({ offsetMs = 0, namespace = this.#lease.namespace, ...traits } = {}) {
    const name = `contender ${this.#all.length}`;
    const contender = { name, log: join(this.#dir, name), ids: 0, stopped: false };
    this.audit.follow(contender);
    const lease = { ...this.#lease, namespace };
    const task = { ...traits, offsetMs, store: this.#store, lease, log: contender.log, parent: process.pid };
    const child = spawn(process.execPath, [script, JSON.stringify(task)], { stdio: ['ignore', 'pipe', 'pipe'] });
    createInterface(child.stdout).on('line', (line) => {
      if (line === 'thread killed') this.counts.threadKills++;
      else contender.lastError = line;
    });
    let stderr = '';
    child.stderr.on('data', (text) => {
      stderr += text;
    });
    contender.child = child;
    contender.exited = once(child, 'close').then(([code, signal]) => {
      contender.gone = true;
      const asked = !this.contenders.includes(contender) && (code === 0 || signal === 'SIGKILL');
      if (!asked) this.#failure ??= new Error(`${name} ended with ${signal ?? code}: ${stderr}`);
    });
    this.#all.push(contender);
    this.contenders.push(contender);
    return contender;
  }

  async kill(contender) {
    this.#dismiss(contender, 'kills');
    contender.child.kill('SIGKILL');
    await this.until(`${contender.name} to die`, () => contender.gone);
  }

  async close(contender) {
    this.#dismiss(contender, 'closes');
    writeFileSync(`${contender.log}.close`, '');
    await this.until(`${contender.name} to close`, () => contender.gone);
  }

  stop(contender) {
    this.counts.stops++;
    contender.stopped = true;
    contender.child.kill('SIGSTOP');
  }

  resume(contender) {
    contender.stopped = false;
    contender.child.kill('SIGCONT');
  }

  /** Resolves with the holders, once every place has one that is running and has got IDs since this call. */
  async served() {
    this.audit.catchUp();
    const before = new Map(this.audit.fronts);
    let holders;
    await this.until('every worker ID to be in use', () => {
      const moved = [...this.audit.fronts].filter(
        ([workerId, { tick, contender }]) =>
          tick > (before.get(workerId)?.tick ?? 0) && !contender.stopped && this.contenders.includes(contender),
      );
      holders = [...new Set(moved.map(([, { contender }]) => contender))];
      return moved.length === this.workerIds && holders.length === this.places;
    });
    return holders;
  }

  async until(what, holds) {
    for (const endMs = performance.now() + waitLimitMs; ; await sleep(20)) {
      this.audit.catchUp();
      if (this.#failure) throw this.#failure;
      if (holds()) return;
      if (performance.now() < endMs) continue;
      const states = this.contenders.map(
        ({ name, ids, lastError }) => `${name}: ${ids} IDs, ${lastError ?? 'no error'}`,
      );
      throw new Error([`Waited ${waitLimitMs} ms for ${what}.`, ...states].join('\n'));
    }
  }

  /** Kills whoever is left, and audits their last IDs. */
  async end() {
    this.contenders = [];
    for (const { child } of this.#all) child.kill('SIGKILL');
    await Promise.all(this.#all.map(({ exited }) => exited));
    try {
      await this.until('the last IDs', () => true);
    } finally {
      this.audit.close();
      process.off('exit', this.#abandon);
      this.#abandon();
    }
  }

  #dismiss(contender, how) {
    this.counts[how]++;
    this.contenders = this.contenders.filter((other) => other !== contender);
  }

  #abandon = () => {
    for (const { child } of this.#all) child.kill('SIGKILL');
    rmSync(this.#dir, { recursive: true, force: true, maxRetries: 5 });
  };
}
