// How a thread that keeps its ring full sleeps after a round, as a function of what it found.

export interface Round {
  /** The IDs in the ring now. */
  readonly stock: number;
  /** The ring had no room for more. Otherwise the clock or the lease allowed no more. */
  readonly full: boolean;
  readonly idsPerTick: number;
  /** How long the ceiling takes to fill the ring. */
  readonly ringMs: number;
  /** How long readers wait for a thread. */
  readonly patienceMs: number;
  readonly untilNextTickMs: number;
  /** For how long readers have been finding the sequence exhausted. */
  readonly atCeilingMs: number;
}

export interface Sleep {
  readonly ms: number;
  /** Readers end it early when the ring holds fewer IDs than this. */
  readonly wakeBelow: number;
  /** Ticks fall due meanwhile, on purpose. Outside a nap, any reader that wants a due tick ends the sleep. */
  readonly isNap: boolean;
}

export const longestNapMs = 12;

/** Waking takes as long as a fast reader takes to draw half a ring. */
export const lowMarkOf = (stock: number) => Math.floor((stock * 3) / 4) + 1;

export function sleepAfter({
  stock,
  full,
  idsPerTick,
  ringMs,
  patienceMs,
  untilNextTickMs,
  atCeilingMs,
}: Round): Sleep {
  // At the ceiling, waking is most of the cost. Minting several ticks at each wake gives the same rate.
  const napMs = Math.floor(Math.min(atCeilingMs / 16, 0.75 * ringMs, 0.6 * patienceMs, longestNapMs));
  if (!full && (napMs > 0 || stock < 2 * idsPerTick))
    return { ms: Math.max(untilNextTickMs, napMs), wakeBelow: 0, isNap: napMs > untilNextTickMs };
  // Well stocked: missed ticks can be minted later.
  return { ms: Number.POSITIVE_INFINITY, wakeBelow: lowMarkOf(stock), isNap: false };
}
