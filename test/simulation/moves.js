// Schedules with two or three stores, and operators who run the real move between them with no care at all.
import { planBackfills } from './backfill.js';
import { planClears } from './clear.js';
import { Job, slotOf } from './job.js';
import { outlastLongLeases } from './long-leases.js';
import { Reservations } from './reservation.js';
import { longestDurationMs, longestTtlMs, stormMs } from './world.js';
import { countUsers, reservationIn } from './writes.js';

/** No request is under way for longer: one that is held up, and then late for each of its identities. */
const drainMs = stormMs + 8 * longestDurationMs;

const allWorkerIds = (world) => Array.from({ length: world.workerIds }, (_, workerId) => workerId);

/** Stores that keep their writes: moves run during a storm, and afterwards one store must get every worker ID. */
export function playMoves(world) {
  const { scheduler, random } = world;
  const operator = new Operator(world);
  const reservations = new Reservations(world, random.pick([0, 3]));
  // Whether a third store's open record is its own or came by a move cannot always be told.
  if (world.stores.length === 2 && random.chance(0.5)) giveEachStoreAPast(world);
  if (random.chance(0.5)) planBackfills(world, 6);
  if (random.chance(0.2)) planClears(world, 3);
  // A move refuses an old store that nobody has used.
  const firstUse = { op: 'take', identities: ['0'], owner: 'earlier', found: [undefined], boundMs: 1 };
  world.stores[0].send(firstUse, () => {}, operator);
  for (let left = random.between(1, 6); left > 0; left--) {
    scheduler.after(random.between(30, random.pick([100, stormMs])), () => operator.moveAnyhow());
  }
  // With no pool to watch a move is quick, so many more of them meet.
  world.storm(world.machines.slice(0, random.pick([0, 0, 1, 2, 3])));
  operator.stop();
  reservations.stop();

  const home = random.pick(world.deployed);
  world.stopPools([...world.pools].filter(({ store }) => store !== home));
  world.setClocksRight();
  world.skip(drainMs);
  if (random.chance(0.5)) reservations.clearEverywhere();
  operator.gatherIn(home);
  world.deployed = [home];
  if (world.hasLongLeases) {
    world.stopPools();
    outlastLongLeases(world);
  }
  reservations.keepClearing();
  world.calm();
}

/** One of two stores may forget, so all pools are stopped for each move. It goes there, and perhaps back. */
export function playForgetfulMoves(world) {
  const { scheduler, random, stores, ledger } = world;
  const operator = new Operator(world);
  for (const [from, to] of [stores, stores.toReversed()].slice(0, random.between(1, 2))) {
    if (random.chance(0.5)) planBackfills(world, 3);
    world.storm(world.machines.slice(0, 2));
    if (random.chance(0.3)) operator.moveUnderPools(from, to);
    world.stopPools();
    scheduler.runFor(random.pick([5, longestDurationMs]));
    const forget = () => random.chance(0.3) && world.restartStore(from, new Map());
    forget();
    for (let left = random.between(0, 2); left > 0; left--) {
      operator.startMove(from, to);
      scheduler.runFor(random.between(0, 3000));
      operator.killAll();
      forget();
    }
    if (!operator.insist(from, to)) return;
    ledger.count(from.forgets ? 'movesFromForgetful' : 'movesToForgetful');
    world.deployed = [to];
    // A backfill would take the past that a forgotten pool has used.
    if (!to.forgets) planBackfills(world, 3);
  }
  world.storm(world.machines.slice(0, 2));
  world.skip(world.quarantineMs());
  world.calm();
}

/** The stores had pools long ago, so some worker IDs are open in several, with bounds of their own. */
function giveEachStoreAPast(world) {
  const { random, stores } = world;
  for (const { records } of stores.filter(({ kind }) => kind !== 'adapted')) {
    for (const workerId of allWorkerIds(world).filter(() => random.chance(0.7))) {
      records.set(String(workerId), { owner: null, boundMs: world.agreedMs() - random.pick([100_000, 200_000]) });
    }
  }
}

class Operator {
  #world;
  #jobs = [];
  #stopped = false;
  /** Each pair of stores between which a move has begun. */
  #routes = [];

  constructor(world) {
    this.#world = world;
  }

  stop() {
    this.#stopped = true;
    this.killAll();
  }

  killAll() {
    for (const job of this.#jobs) job.dead = true;
  }

  moveAnyhow() {
    const { random, stores, deployed } = this.#world;
    const from = random.pick(deployed);
    const to = random.pick(stores.filter((store) => store !== from));
    const listed = allWorkerIds(this.#world).filter(() => random.chance(0.5));
    this.#keepMoving(from, to, listed.length > 0 && random.chance(0.5) ? listed : undefined);
    if (random.chance(0.2)) this.#keepMoving(to, from);
  }

  /** A move that may be killed or frozen at any step, with its last request held up. */
  startMove(from, to, workerIds, onEnd = () => {}) {
    const world = this.#world;
    const { scheduler, random, ledger, trace } = world;
    const job = this.#newJob();
    let writesLeft = random.between(1, random.pick([6, 12, 40]));
    job.onRequest = ({ op }) => {
      if ((op === 'read' && random.chance(0.8)) || --writesLeft !== 0) return 0;
      const heldUpMs = random.pick([0, world.anyDurationMs(), random.between(0, stormMs)]);
      const isKilled = random.chance(0.7);
      trace?.(`${job.name} ${isKilled ? 'is killed' : 'freezes'}, and its ${op} is held up for ${heldUpMs} ms`);
      ledger.count('movesInterrupted');
      Object.assign(job, isKilled ? { dead: true } : { frozenUntilMs: scheduler.nowMs + heldUpMs });
      scheduler.after(random.between(0, 50), onEnd);
      return heldUpMs;
    };
    job.run(this.#steps(job, from, to, workerIds), onEnd);
  }

  /** A move must refuse a store that may forget while a pool renews there, or in the other store. */
  moveUnderPools(from, to) {
    const world = this.#world;
    // A pool whose event loop is still blocked would look silent.
    world.scheduler.runFor(longestDurationMs);
    world.calm();
    // One that borrows far ahead has no need to renew for a while.
    if (![...world.pools].some(({ maxBorrowMs }) => maxBorrowMs < 1000)) return;
    if (this.#finish(from, to)) world.ledger.violate('forgettable', 'a move left pools running');
  }

  /** Runs it with no faults. If a store has forgotten its records the move asks for --force, and there is no third. */
  insist(from, to) {
    const world = this.#world;
    if (this.#finish(from, to)) return true;
    world.skip(drainMs);
    if (this.#finish(from, to, allWorkerIds(world), true)) return true;
    world.ledger.violate('stranded', `the move from ${from.name} is refused: ${this.#jobs.at(-1).refusal.message}`);
    return false;
  }

  /** Runs once more each move that was begun between other stores, and then one from each of those. */
  gatherIn(home) {
    const { ledger, stores } = this.#world;
    const between = this.#routes.find((route) => !route.includes(home));
    const others = stores.filter((store) => store !== home && this.#routes.flat().includes(store));
    for (const [from, to] of [...(between ? [between] : []), ...others.map((store) => [store, home])]) {
      // A refusal may advise finishing a move in the other direction first.
      if (!this.#finish(from, to) && this.#finish(to, from)) this.#finish(from, to);
    }
    for (const workerId of allWorkerIds(this.#world)) {
      const records = ledger.recordsInForce(workerId);
      if (countUsers(records) === 1 && !reservationIn(home.records.get(String(workerId)))?.isClosed) continue;
      ledger.violate('stranded', `worker ID ${workerId} is not in ${home.name} alone: ${JSON.stringify(records)}`);
    }
  }

  /** Whatever comes of it, it may be run again or rolled back. */
  #keepMoving(from, to, workerIds) {
    const world = this.#world;
    const { random } = world;
    if (this.#stopped) return;
    this.startMove(from, to, workerIds, (result) => {
      if (result && !this.#stopped && world.pools.size > 0 && world.pools.size < 5 && random.chance(0.5)) {
        world.startPool(random.pick(world.machines));
      }
      if (this.#jobs.length > 16 || random.chance(0.3)) return;
      if (random.chance(0.5)) this.#keepMoving(from, to, workerIds);
      else this.#keepMoving(to, from, workerIds);
    });
  }

  #finish(...route) {
    const job = this.#newJob();
    return job.finish(this.#steps(job, ...route));
  }

  #newJob() {
    this.#jobs.push(new Job(this.#world, `move${this.#jobs.length}`));
    return this.#jobs.at(-1);
  }

  *#steps(job, from, to, workerIds, force) {
    const world = this.#world;
    const { code, random, geometry, ledger, trace } = world;
    trace?.(`${job.name} moves ${workerIds ?? 'all'} from ${from.name} to ${to.name}`);
    this.#routes.push([from, to]);
    const result = yield* new code.Move({
      from: job.contactWith(from),
      to: job.contactWith(to),
      slots: allWorkerIds(world).map(slotOf),
      workerIds: workerIds && new Set(workerIds),
      force,
      timeline: new code.Timeline(geometry),
      ttlMs: longestTtlMs,
      quarantineMs: world.quarantineMs(),
      newDigits: () => world.newDigits(),
      random: random.fraction,
    }).run();
    trace?.(`${job.name} is done`);
    ledger.count(result.keepsHalf ? 'movesOfHalf' : 'moves');
    world.deploy(to);
    return result;
  }
}
