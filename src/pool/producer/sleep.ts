// How a thread sleeps after a round, as a function of what it found.

export interface Round {
  /** The IDs in the ring now. */
  readonly stock: number;
  /** The ring had no room for more. Otherwise the clock or the lease allowed no more. */
  readonly full: boolean;
  readonly idsPerTick: number;
  readonly untilNextTickMs: number;
  /** For how long readers have been finding the sequence exhausted. */
  readonly atCeilingMs: number;
}

export interface Sleep {
  readonly ms: number;
  /** Readers end it early when the ring holds fewer IDs than this. They always do when it holds none that are due. */
  readonly wakeBelow: number;
}

export const longestNapMs = 8;

export function sleepAfter({ stock, full, idsPerTick, untilNextTickMs, atCeilingMs }: Round): Sleep {
  // At the ceiling, waking is most of the cost. Minting several ticks at each wake gives the same rate.
  const napMs = Math.min(Math.floor(atCeilingMs / 16), longestNapMs);
  if (!full && (napMs > 0 || stock < 2 * idsPerTick)) return { ms: Math.max(untilNextTickMs, napMs), wakeBelow: 0 };
  // Well stocked: missed ticks can be minted later. Waking takes as long as a fast reader takes to draw half a ring.
  return { ms: Number.POSITIVE_INFINITY, wakeBelow: Math.floor((stock * 3) / 4) + 1 };
}
