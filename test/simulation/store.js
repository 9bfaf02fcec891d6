// A lease store that answers by the real `recordAfter`, behind a network that loses, delays and repeats.

const forgetfulness = { cause: 'keeps nothing on disk', remedy: 'Give it a disk.' };

export class Store {
  records = new Map();
  /** The identities for which pools may use it, or that a move has closed in it. */
  separated = new Set();
  #world;
  #quarantineEndMs = 0;

  /**
   * `host` changes one identity at a time, and threads can reach it. `network` is atomic and has a clock.
   * `forgetful` is a network store that restarts without its latest writes.
   */
  constructor(world, name, kind) {
    this.#world = world;
    this.name = name;
    this.mostInOneWrite = world.random.pick([2, undefined]);
    this.kind = kind;
    this.forgets = kind === 'forgetful';
    this.checksClocks = kind !== 'host';
  }

  /** `onReply` is called any number of times. */
  send(request, onReply) {
    this.#carry(() => this.#serve(request, (reply) => this.#carry(() => onReply(reply))));
  }

  /** Blocks the calling thread. */
  sendSync(request) {
    const { scheduler } = this.#world;
    const records = request.identities.map((_, index) => {
      scheduler.runFor(this.#delayMs());
      return this.#apply(request, index);
    });
    scheduler.runFor(this.#delayMs());
    return { records };
  }

  restart(records, quarantineMs) {
    this.records = records;
    this.#quarantineEndMs = this.#world.scheduler.nowMs + quarantineMs;
  }

  #carry(deliver) {
    const { scheduler, random, rates } = this.#world;
    if (!random.chance(rates.loss)) scheduler.after(this.#delayMs(), deliver);
    if (random.chance(rates.repeat)) scheduler.after(this.#delayMs(0.5), deliver);
  }

  #delayMs(lateRate = this.#world.rates.lateness) {
    const { random } = this.#world;
    return random.chance(lateRate) ? this.#world.anyDurationMs() : random.between(0, 10);
  }

  #serve(request, respond, records = [], before = []) {
    const { identities } = request;
    const apply = (index) => {
      before.push(this.records.get(identities[index]));
      return this.#apply(request, index);
    };
    if (this.kind !== 'host') {
      return respond({
        records: identities.map((_, index) => apply(index)),
        before,
        storeTimeMs: this.#world.agreedMs(),
        quarantinedForMs: this.#quarantinedForMs(),
        mayForget: this.forgets ? forgetfulness : undefined,
      });
    }
    if (records.length < identities.length) records.push(apply(records.length));
    if (records.length === identities.length) return respond({ records, before });
    const delayMs = request.op === 'read' ? 0 : this.#delayMs();
    this.#world.scheduler.after(delayMs, () => this.#serve(request, respond, records, before));
  }

  #apply(request, index) {
    const { code, ledger } = this.#world;
    const identity = request.identities[index];
    const before = this.records.get(identity);
    const after = this.#distrusts(request, before) ? before : code.recordAfter(before, request, index);
    if (after !== before) ledger.write(this, identity, request, after);
    return after;
  }

  /** What the Redis script adds to `recordAfter`. */
  #distrusts({ op, runsUntilMs }, record) {
    if (!this.forgets) return false;
    const quarantined = this.#quarantinedForMs() > 0;
    if (op !== 'renew') return op === 'take' && quarantined;
    const running = runsUntilMs !== null && this.#world.agreedMs() <= runsUntilMs;
    return !running && (quarantined || !record);
  }

  #quarantinedForMs() {
    return Math.max(this.#quarantineEndMs - this.#world.scheduler.nowMs, 0);
  }
}
