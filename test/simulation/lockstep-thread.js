// One thread of lockstep.js: the real dispatcher's grant, a real producer, or a real reader with its cache.
import { parentPort } from 'node:worker_threads';
import { seeded } from '../support/random.js';
import { loadModules } from './code.js';

const modules = [
  'lease/clients/holder/mint.js',
  'pool/memory/control.js',
  'pool/producer/producer.js',
  'pool/reader/blocking-calls.js',
  'pool/reader/dispatcher-link.js',
  'pool/reader/supply.js',
];

// The board's words. Only the running thread touches them.
const [ELAPSED_MS, BEAT_MOVED_MS, ROUNDS_UNDER_WAY, PAUSES, FIRST_STATE, FIRST_TURN] = [0, 1, 2, 3, 4, 16];
/** A thread's state is this, or the number of the pause that it is in. */
const finished = -1;
const startMs = 1000;
const real = Atomics;
const noIds = new Error('The call would sleep.');

class Actor {
  report = { violations: [], ids: [], lastTicks: {}, fromCache: 0, overtakes: 0 };
  #operationsLeft = 0;

  constructor(code, plan) {
    Object.assign(this, plan, { code, board: new Int32Array(plan.board), random: seeded(plan.seed) });
    this.states = this.board.subarray(FIRST_STATE, FIRST_STATE + plan.roles.length);
    // Reading the clock is a step like any other, so a thread can be paused on either side of it.
    const read = () => this.#step(() => this.nowMs);
    this.control = new code.Control(plan.memory, { wallMs: read, monotonicMs: read });
  }

  get nowMs() {
    return startMs + this.board[ELAPSED_MS];
  }

  act() {
    Math.random = this.random.fraction;
    globalThis.Atomics = this.#atomics();
    if (this.index > 0) this.#awaitTurn();
    try {
      this[this.roles[this.index]]();
    } catch (error) {
      this.report.violations.push(['exception', error.stack]);
    }
    globalThis.Atomics = real;
    this.states[this.index] = finished;
    this.#handOver();
    return this.report;
  }

  dispatcher() {
    const { control, random } = this;
    for (let take = 0; ; take++) {
      const workerIds = [2 * take, 2 * take + 1];
      this.code.openGrant(control, { owner: 'us', workerIds, firstTick: 0, boundMs: 1e6 });
      if (take === 3) return;
      for (let rests = random.between(0, 8); rests > 0; rests--) this.#pause();
      control.grant.seal();
      const lastTick = control.highestTick();
      for (const workerId of workerIds) this.report.lastTicks[workerId] = lastTick;
    }
  }

  producer() {
    const { control, random, board } = this;
    const slice = control.slices[this.index - 1];
    if (!slice) return;
    const producer = new this.code.Producer(control, slice);
    const { push } = slice.ring;
    let lastPushed = -1n;
    slice.ring.push = (first, count) => {
      if (first <= lastPushed) this.report.violations.push(['ring order', `${first} was pushed after ${lastPushed}`]);
      lastPushed = first + BigInt(count - 1);
      push.call(slice.ring, first, count);
    };
    slice.setState('running');
    for (let rounds = random.between(0, 80); rounds > 0; rounds--, this.#pause()) {
      // So few calls would seldom reach the ceiling for long enough.
      const mayBeBusy = control.settings.geometry.bits.sequence < 12;
      if (mayBeBusy && random.chance(0.1)) control.nearCeilingAtMs.store(this.nowMs);
      board[ROUNDS_UNDER_WAY]++;
      producer.round(random.chance(0.85));
      board[ROUNDS_UNDER_WAY]--;
    }
  }

  reader() {
    const { control, random, code, report } = this;
    const supply = new code.Supply(control, new code.RemoteDispatcher(control));
    const { next, fill } = code.blockingCalls(supply);
    const filled = (ids) => [...fill(ids)];
    const inRuns = (count) => {
      const runs = [];
      supply.draw(runs, 0, count, { blocking: true, backlog: count });
      return runs.flatMap(({ first, count }) => Array.from({ length: count }, (_, at) => first + BigInt(at)));
    };
    const calls = [
      () => [next()],
      () => [next()],
      () => [next()],
      () => filled(new BigUint64Array(6)),
      () => inRuns(3),
    ];
    for (let left = 80; left > 0; left--) {
      if (random.chance(0.15)) this.#pause();
      const oldestTick = this.#oldestTickAllowed();
      const [cached, operations] = [supply.cache.size, this.#operationsLeft];
      const ids = unlessRefused(random.pick(calls));
      if (cached > 0 && ids.length > 0 && operations === this.#operationsLeft) report.fromCache++;
      for (const id of ids) this.#check(id, oldestTick);
    }
  }

  /** While a beat is promised, a cache may be as old as the last one. Otherwise age counts from the call. */
  #oldestTickAllowed() {
    const { board, control } = this;
    const { maxAgeMs, onExhausted, geometry } = control.settings;
    const [atomics, isBelowHalf] = [Atomics, geometry.bits.sequence === 12 && onExhausted === 'wait'];
    globalThis.Atomics = real;
    const isPromised = control.beatAtMs.load() !== 0 || board[ROUNDS_UNDER_WAY] > 0;
    globalThis.Atomics = atomics;
    const fromMs = isPromised ? board[BEAT_MOVED_MS] : this.nowMs;
    return control.timeline.tickAt(fromMs - (isBelowHalf ? Number(isPromised) : maxAgeMs));
  }

  #check(id, oldestTick) {
    const { ids, violations } = this.report;
    const { timeline, settings } = this.control;
    const tick = timeline.tickOf(id);
    const leadMs = settings.onExhausted === 'borrow' ? settings.maxBorrowMs : 0;
    if (id <= ids.at(-1)) violations.push(['order', `${id} came after ${ids.at(-1)}`]);
    if (tick < oldestTick) violations.push(['stale', `tick ${tick} was handed out, and the oldest was ${oldestTick}`]);
    if (tick > timeline.tickAt(this.nowMs + leadMs)) violations.push(['early', `tick ${tick} at ${this.nowMs} ms`]);
    ids.push(Number(id));
  }

  #atomics() {
    const beatWord = this.control.beats.view;
    const stepped = (name) => (array, index, first, second) =>
      this.#step(() => {
        const isBeat = name === 'add' && array.buffer === beatWord.buffer && array.byteOffset + index === 0;
        if (isBeat) this.board[BEAT_MOVED_MS] = this.nowMs;
        return real[name](array, index, first, second);
      });
    const names = ['load', 'store', 'add', 'exchange', 'compareExchange'];
    return {
      ...Object.fromEntries(names.map((name) => [name, stepped(name)])),
      notify: () => 0,
      waitAsync: () => ({ value: new Promise(() => {}) }),
      wait() {
        throw noIds;
      },
    };
  }

  #step(operation) {
    if (--this.#operationsLeft < 0) this.#pause(true);
    return operation();
  }

  #pause(isInMidStep = false) {
    const { board, states, index, random } = this;
    board[ELAPSED_MS] += random.pick([0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, random.pick([1, 2, 9, 120])]);
    states[index] = isInMidStep ? ++board[PAUSES] : 0;
    this.#handOver();
    this.#awaitTurn();
    // It goes on before a thread that was paused later, which nested pauses cannot do.
    if (isInMidStep && states.some((state) => state > states[index])) this.report.overtakes++;
  }

  #handOver() {
    const unfinished = [...this.states.keys()].filter((index) => this.states[index] !== finished);
    if (unfinished.length === 0) return;
    const next = this.random.pick(unfinished);
    real.store(this.board, FIRST_TURN + next, 1);
    real.notify(this.board, FIRST_TURN + next);
  }

  #awaitTurn() {
    const { board, index } = this;
    while (real.exchange(board, FIRST_TURN + index, 0) === 0) real.wait(board, FIRST_TURN + index, 0);
    this.#operationsLeft = this.random.between(0, this.mostOperations);
  }
}

function unlessRefused(call) {
  try {
    return call();
  } catch (error) {
    if (error !== noIds && error.code !== 'ERR_SEQUENCE_EXHAUSTED') throw error;
    return [];
  }
}

parentPort.on('message', async (plan) => {
  parentPort.postMessage(new Actor(await loadModules(modules, plan.dir), plan).act());
});
