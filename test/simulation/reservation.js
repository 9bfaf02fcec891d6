// Reservations beside the simulated pools: the real claim, a writer that takes no lease, and then the real clear.
import { clearSteps } from './clear.js';
import { Job, slotOf } from './job.js';
import { Thread } from './scheduler.js';
import { stormMs } from './world.js';
import { reservationIn } from './writes.js';

export class Reservations {
  #world;
  #jobs = [];
  /** One for each worker ID, as a generator is. */
  #writers = new Map();

  /** Schedules up to `most` claims for the storm that is about to begin. */
  constructor(world, most) {
    const { scheduler, random } = world;
    this.#world = world;
    for (let left = random.between(Math.min(most, 1), most); left > 0; left--) {
      const job = new Job(world, `reserver${left}`);
      this.#jobs.push(job);
      scheduler.after(world.anyStartMs(), () => this.#reserve(job), job);
      if (random.chance(0.2)) scheduler.after(random.between(0, stormMs), () => Object.assign(job, { dead: true }));
    }
  }

  stop() {
    for (const thread of [...this.#jobs, ...this.#writers.values()]) thread.dead = true;
  }

  /** Whoever retires a writer in the middle of a move finds its reservation in more than one store. */
  clearEverywhere() {
    const world = this.#world;
    const job = new Job(world, 'clear');
    const isWanted = (record) => reservationIn(record)?.name;
    for (const store of world.deployed) job.finish(clearSteps(world, job, store, isWanted));
  }

  /** Pools want every worker ID in the calm. A late request can complete a reservation, so this keeps looking. */
  keepClearing() {
    const world = this.#world;
    const job = new Job(world, 'clear');
    const look = () =>
      job.run(clearSteps(world, job, world.deployed[0], reservationIn), () => world.scheduler.after(250, look));
    look();
  }

  #reserve(job) {
    const world = this.#world;
    const { code, random, geometry, ledger, trace } = world;
    const first = random.between(0, world.workerIds - 1);
    const among = new code.WorkerIdSet([[first, random.between(first, world.workerIds - 1)]]);
    const [name, store] = [random.pick(['a', 'a', 'b']), random.pick(world.deployed)];
    trace?.(`${job.name} wants ${among} in ${store.name} for ${name}`);
    const steps = new code.ReservationClaim({
      name,
      among,
      ttlMs: 2000,
      holdMs: random.pick([100, 2000]),
      maxBorrowMs: 1500,
      clockToleranceMs: 1000,
      contact: job.contactWith(store),
      timeline: new code.Timeline(geometry),
      lastWorkerId: world.workerIds - 1,
      slotOf,
      newOwner: (takenAtMs) => code.newReservationOwner(name, Math.floor(takenAtMs), world.newDigits()),
      random: random.fraction,
    }).run();
    job.run(steps, (result) => {
      ledger.count(result ? 'reservations' : 'reservationsRefused');
      if (!result) return;
      if (store.forgets) return ledger.violate('forgettable', `${job.name} reserved in a store that may forget it`);
      for (const workerId of among.members()) this.#startWriter(workerId, name);
    });
  }

  /** It mints whatever ticks the reservation allows, from that of the take on. */
  #startWriter(workerId, name) {
    const { scheduler, random, geometry, ledger, stores } = this.#world;
    // A move may have taken it to another store already.
    const reservation = stores
      .map(({ records }) => reservationIn(records.get(String(workerId))))
      .find((one) => one?.name === name);
    if (!reservation) return ledger.violate('unreserved', `${workerId} is not for ${name}`);
    if (this.#writers.has(workerId)) return;
    const thread = new Thread(`writer-${name}`, {});
    const tickAt = (timeMs) => Math.floor((timeMs - geometry.epoch) / geometry.tickMs);
    let tick = tickAt(reservation.fromMs);
    const mint = () => {
      const { worker, sequence } = geometry.bits;
      ledger.publish(thread, (tick * 2 ** worker + workerId) * 2 ** sequence, 2 ** sequence);
      ledger.count('reservedIds', 2 ** sequence);
      tick = Math.max(tick + 1, tickAt(this.#world.agreedMs()));
      scheduler.after(geometry.tickMs + random.between(0, 600), mint, thread);
    };
    this.#writers.set(workerId, thread);
    mint();
  }
}
