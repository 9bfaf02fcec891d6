// How contenders write their IDs down, and the audit of what they wrote.
import { closeSync, openSync, readSync, writeSync } from 'node:fs';
import { defineLayout } from '../../dist/index.js';

// Few enough IDs that a contender takes every one, so that two holders of a worker ID would really collide.
export const layout = defineLayout({
  epoch: '2024-01-01T00:00:00Z',
  tickMs: 4,
  bits: { timestamp: 40, worker: 3, sequence: 8 },
});
export const runLength = 2 ** layout.bits.sequence;
const workerCount = 2 ** layout.bits.worker;
const entryBytes = 16;

/** Appends each run as its first ID and its length. What `writeSync` has written survives a SIGKILL. */
export function writeRuns(descriptor, ids) {
  const entries = [];
  for (const id of Array.from(ids, Number)) {
    if (id % runLength !== 0 && id === entries.at(-2) + entries.at(-1)) entries[entries.length - 1]++;
    else entries.push(id, 1);
  }
  writeSync(descriptor, Float64Array.from(entries));
}

/** No ID repeats if each contender's IDs increase and no two share a tick of a worker ID. It checks both. */
export class Audit {
  ids = 0;
  handovers = 0;
  /** For each worker ID: its highest tick, and who minted that. */
  fronts = new Map();
  #minterOf = new Map();
  #logs = new Map();
  #entries = new Float64Array(8192);

  /** Creates the contender's log. */
  follow(contender) {
    this.#logs.set(contender, { descriptor: openSync(contender.log, 'w+'), position: 0, nextId: 0 });
  }

  /** Reads what has been written since the last call, and throws at a duplicate. */
  catchUp() {
    const entries = this.#entries;
    for (const [contender, log] of this.#logs) {
      for (;;) {
        const count = Math.floor(readSync(log.descriptor, entries, 0, entries.byteLength, log.position) / entryBytes);
        if (count === 0) break;
        log.position += count * entryBytes;
        for (let index = 0; index < count; index++)
          this.#enter(contender, log, entries[2 * index], entries[2 * index + 1]);
      }
    }
  }

  close() {
    for (const { descriptor } of this.#logs.values()) closeSync(descriptor);
  }

  #enter(contender, log, firstId, length) {
    if (firstId < log.nextId)
      throw new Error(`Duplicate or disorder: ${contender.name} got ${firstId} after ${log.nextId - 1}.`);
    log.nextId = firstId + length;
    const run = Math.floor(firstId / runLength);
    const [tick, workerId] = [Math.floor(run / workerCount), run % workerCount];
    const other = this.#minterOf.get(run) ?? contender;
    if (other !== contender) {
      throw new Error(`Duplicate: ${other.name} and ${contender.name} both got tick ${tick} of worker ID ${workerId}.`);
    }
    this.#minterOf.set(run, contender);
    this.ids += length;
    contender.ids += length;
    contender.firstId ??= firstId;
    contender.lastId = log.nextId - 1;

    const front = this.fronts.get(workerId);
    if (front?.tick > tick) return;
    if (front && front.contender !== contender) this.handovers++;
    this.fronts.set(workerId, { tick, contender });
  }
}
