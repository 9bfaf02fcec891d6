// Reservations beside the simulated pools: the real claim, a writer that takes no lease, and then an operator's clear.
import { loadModules } from './code.js';
import { contactOf, runJob, slotOf } from './job.js';
import { Thread } from './scheduler.js';

const modules = [
  'lease/clients/reservation.js',
  'lease/protocol/reservation-owner.js',
  'lease/protocol/store-contact.js',
  'sequence/timeline.js',
  'lease/worker-ids.js',
];

export const loadReservationCode = (dir) => loadModules(modules, dir);

/**
 * A variant for `simulate`. Pools want no more worker IDs than `world.workerIds` in the calm, so every reservation is
 * ended before it. `totals` counts what the claims came to, over all schedules.
 */
export function withReservations(code) {
  const totals = { reserved: 0, refused: 0, ids: 0 };
  function onStorm(world, machines, stormMs) {
    const { scheduler, random, store } = world;
    // A reservation has no holder to write it back, so no promise covers it on a store that forgets.
    if (store.forgets) return;
    const writers = new Writers(code, world, totals);
    for (let left = random.between(1, 5); left > 0; left--) {
      const [thread, machine] = [new Thread(`reserver${left}`, {}), random.pick(machines)];
      const start = () => reserve(code, world, thread, machine, writers, totals);
      scheduler.after(random.pick([0, random.between(0, stormMs)]), start, thread);
      if (random.chance(0.2)) scheduler.after(random.between(0, stormMs), () => Object.assign(thread, { dead: true }));
    }
    return () => writers.end();
  }
  return { onStorm, totals };
}

function reserve(code, world, thread, machine, writers, totals) {
  const { random, geometry, trace } = world;
  const first = random.between(0, world.workerIds - 1);
  const among = new code.WorkerIdSet([[first, random.between(first, world.workerIds - 1)]]);
  const name = random.pick(['a', 'a', 'b']);
  trace?.(`${thread.name} wants ${among} for ${name}`);
  let rounds = 0;
  const steps = new code.ReservationClaim({
    name,
    among,
    ttlMs: 2000,
    holdMs: random.pick([100, 2000]),
    maxBorrowMs: 1500,
    clockToleranceMs: 1000,
    contact: contactOf(code, world, machine),
    timeline: new code.Timeline(geometry),
    lastWorkerId: world.workerIds - 1,
    slotOf,
    // As a real token, with a count for its random part.
    newOwner: (takenAtMs) =>
      code
        .newReservationOwner(name, Math.floor(takenAtMs))
        .replace(/[\da-f]{24}/, `${thread.name.at(-1)}${rounds++}`.padEnd(24, 'f')),
    random: random.fraction,
  }).run();
  writers.claimants.push(thread);
  runJob(world, thread, steps, (result) => {
    if (!result) return void totals.refused++;
    totals.reserved++;
    for (const workerId of among.members()) writers.start(workerId, name);
  });
}

/** One for each name and worker ID, as a generator is. It mints whatever ticks the reservation allows. */
class Writers {
  claimants = [];
  #writers = new Map();
  #code;
  #world;
  #totals;

  constructor(code, world, totals) {
    this.#code = code;
    this.#world = world;
    this.#totals = totals;
  }

  start(workerId, name) {
    const { scheduler, random, geometry, ledger, store } = this.#world;
    const record = store.records.get(String(workerId));
    if (this.#code.reservedFor(record) !== name) return ledger.violate('unreserved', `${workerId} is not for ${name}`);
    if (this.#writers.has(workerId)) return;
    const thread = new Thread(`writer-${name}`, {});
    // The earliest tick that it may use is that of the take.
    let tick = Math.floor(
      (this.#code.parseReservationOwner(record.owner).takenAtMs - geometry.epoch) / geometry.tickMs,
    );
    const mint = () => {
      const { worker, sequence } = geometry.bits;
      ledger.publish(thread, (tick * 2 ** worker + workerId) * 2 ** sequence, 2 ** sequence);
      this.#totals.ids += 2 ** sequence;
      thread.lastMs = geometry.epoch + tick * geometry.tickMs;
      tick = Math.max(tick + 1, Math.floor((this.#world.agreedMs() - geometry.epoch) / geometry.tickMs));
      scheduler.after(geometry.tickMs + random.between(0, 600), mint, thread);
    };
    this.#writers.set(workerId, thread);
    mint();
  }

  /** Stops them all, and leaves what `leases clear` would. A late request can complete a reservation, so it repeats. */
  end() {
    const { store, scheduler } = this.#world;
    for (const thread of [...this.claimants, ...this.#writers.values()]) thread.dead = true;
    for (const [identity, record] of store.records) {
      if (!this.#code.reservedFor(record)) continue;
      const { takenAtMs } = this.#code.parseReservationOwner(record.owner);
      const boundMs = Math.max(takenAtMs, this.#writers.get(Number(identity))?.lastMs ?? 0);
      store.records.set(identity, { owner: null, boundMs });
    }
    scheduler.after(250, () => this.end());
  }
}
