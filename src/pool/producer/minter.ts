// Writes one slice's IDs into its ring, within the lease. This is where a thread keeps its side of uniqueness.
import { identitiesOf } from '../../sequence/identity.js';
import { Sequencer } from '../../sequence/sequencer.js';
import { type Control, type Slice, sliceOf } from '../memory/control.js';

export class Minter {
  readonly #control: Control;
  readonly #slice: Slice;
  #take: { readonly generation: number; readonly sequencer: Sequencer } | undefined;

  /** The slice's previous thread, if it had one, must have exited. */
  constructor(control: Control, slice: Slice) {
    this.#control = control;
    this.#slice = slice;
  }

  /** Publishes up to `most` IDs, which the ring must have room for, and says how many. */
  mint(oldestTick: number, newestTick: number, most: number): number {
    const { grant, timeline } = this.#control;
    const slice = this.#slice;
    if (grant.generation() !== this.#take?.generation) this.#adoptGrant();
    if (!this.#take) return 0;
    const { generation, sequencer } = this.#take;
    // These may already be the next take's. If so, the check below fails before anything is published.
    sequencer.boundTick = timeline.tickAt(grant.boundMs());
    sequencer.spendThrough(Math.max(oldestTick, grant.firstTick()) - 1);

    let minted = 0;
    for (let recordedTick = Number.NaN; minted < most && sequencer.seek(oldestTick, newestTick); ) {
      // Record, then check. A release seals, then reads the record: one of the two always sees the other.
      if (sequencer.tick !== recordedTick) slice.recordTick(sequencer.tick);
      recordedTick = sequencer.tick;
      if (grant.generation() !== generation) break;
      const count = Math.min(sequencer.leftInRun, most - minted);
      slice.ring.push(sequencer.draw(count), count);
      minted += count;
    }
    slice.setNextTick(sequencer.nextTick);
    return minted;
  }

  #adoptGrant(): void {
    const { geometry, fields, threads } = this.#control.settings;
    const grant = this.#control.grant.read();
    if (!grant) {
      this.#take = undefined;
      return;
    }
    const identities = sliceOf(grant.workerIds, this.#slice.index, threads).map(identitiesOf(geometry, fields));
    const sequencer = new Sequencer(geometry, identities, this.#slice.recordedTick());
    this.#take = { generation: grant.generation, sequencer };
  }
}
