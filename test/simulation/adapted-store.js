// The real adapter, one for each pool or job, on a `LeaseStore` whose every call may be lost, late or repeated. Its lists
// may be stale, or show a write that never becomes durable.
import { showsLostWrite } from '../../dist/lease/protocol/lost-writes.js';

const scope = { namespace: 'simulated', family: 'family', quarantineMs: 0 };

export class AdaptedStore {
  kind = 'adapted';
  forgets = false;
  /** The durable records, for the ledger. */
  records = new Map();
  separated = new Set();
  #world;
  #adapters = new Map();
  /** Each state of the entries, and when the next replaced it. */
  #history = [{ entries: new Map(), untilMs: Number.POSITIVE_INFINITY }];
  #undurable = [];
  #acknowledgedMs = new Map();
  #released = new Set();

  constructor(world, name) {
    this.#world = world;
    this.name = name;
    this.mostInOneWrite = world.random.pick([2, undefined]);
  }

  send(request, onReply, sender) {
    const { code, scheduler } = this.#world;
    if (!this.#adapters.has(sender)) this.#adapters.set(sender, new code.Adapter(this.name, scope));
    const steps = this.#adapters.get(sender).apply(request);
    const sentAtMs = scheduler.nowMs;
    const held = request.identities.filter((identity) => this.#acknowledgedMs.has(`${request.owner} ${identity}`));
    const advance = (answer) => {
      let step;
      try {
        step = steps.next(answer);
      } catch (error) {
        // The holder hears nothing, and asks again.
        if (/^lost$|keeps refusing/.test(error.message)) return;
        throw error;
      }
      if (!step.done) return this.#answer(request, step.value, advance);
      if (this.#world.holderOf(request.owner) === sender) this.#checkEvidence(request, step.value, sentAtMs, held);
      onReply({ ...step.value, storeTimeMs: this.#world.agreedMs() });
    };
    advance();
  }

  #answer(request, { list, writes, waitMs }, advance) {
    if (list)
      return this.#call(
        () => this.#list(),
        advance,
        () => {},
      );
    if (!writes) return this.#world.scheduler.after(waitMs, () => advance());
    const outcomes = [];
    let left = writes.length;
    for (const [index, write] of writes.entries()) {
      const settle = (outcome) => {
        outcomes[index] = outcome;
        if (--left === 0) advance(outcomes);
      };
      this.#call(
        () => this.#compareAndSet(request, write),
        settle,
        () => settle(new Error('lost')),
      );
    }
  }

  /** Ends in one call of `onAnswer` or `onLoss`, however often `run` is run. */
  #call(run, onAnswer, onLoss) {
    const { scheduler, random, rates } = this.#world;
    const delayMs = (lateRate) => (random.chance(lateRate) ? this.#world.anyDurationMs() : random.between(0, 5));
    // A request is several calls, so each fails less often than a whole request would.
    const [loss, lateness] = [rates.loss / 2, rates.lateness / 2];
    if (random.chance(rates.repeat)) scheduler.after(delayMs(0.5), run);
    if (random.chance(loss)) return scheduler.after(delayMs(lateness), onLoss);
    scheduler.after(delayMs(lateness), () => {
      const answer = run();
      scheduler.after(delayMs(lateness), random.chance(loss) ? onLoss : () => onAnswer(answer));
    });
  }

  #list() {
    const { scheduler, random, rates } = this.#world;
    const asOfMs = scheduler.nowMs - (random.chance(2 * rates.lateness) ? this.#world.anyDurationMs() : 0);
    const { entries } = this.#history.find(({ untilMs }) => untilMs > asOfMs);
    return new Map([...entries, ...(rates.loss > 0 && random.chance(0.7) ? this.#undurable.slice(-3) : [])]);
  }

  #compareAndSet(request, { key, expected, value }) {
    const { scheduler, random, rates, ledger } = this.#world;
    const state = this.#history.at(-1);
    if (state.entries.get(key) !== expected) return false;
    if (random.chance(rates.loss / 2)) {
      this.#undurable.push([key, value]);
      return new Error('lost');
    }
    state.untilMs = scheduler.nowMs;
    this.#history.push({ entries: new Map(state.entries).set(key, value), untilMs: Number.POSITIVE_INFINITY });
    if (key === 'layout') return true;
    const { owner, boundMs } = JSON.parse(value);
    const before = this.records.get(key);
    // The adapter may write a record back as it is, to prove that it is durable.
    if (owner !== before?.owner || boundMs !== before?.boundMs) ledger.write(this, key, request, { owner, boundMs });
    return true;
  }

  /** A record that would tell a holder of a lost write must really have been there. `held` were its own when it asked. */
  #checkEvidence({ op, identities, owner }, { before, records }, sentAtMs, held) {
    // Nobody listens to a renewal that ends after its release.
    if (this.#released.has(owner)) return;
    if (op === 'release') this.#released.add(owner);
    for (const [index, identity] of identities.entries()) {
      const heldUntilMs = this.#acknowledgedMs.get(`${owner} ${identity}`) ?? 0;
      if (owner && records[index]?.owner === owner) {
        this.#acknowledgedMs.set(`${owner} ${identity}`, Math.max(heldUntilMs, records[index].boundMs));
      }
      const record = (before ?? records)[index];
      if (op === 'take' || !held.includes(identity) || !showsLostWrite(record, owner, heldUntilMs, false)) continue;
      const wasThere = this.#history.some(({ entries, untilMs }) => {
        const stored = JSON.parse(entries.get(identity) ?? 'null');
        return untilMs >= sentAtMs && stored?.owner === record?.owner && stored?.boundMs === record?.boundMs;
      });
      if (!wasThere) this.#world.ledger.violate('hearsay', `${owner}'s ${op} was told of ${JSON.stringify(record)}`);
    }
  }
}
