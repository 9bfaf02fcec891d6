/** A scripted clock for `openPool(options, clock.cells)`: every thread of the pool reads it. */
export function scriptedClock() {
  const cells = new BigInt64Array(new SharedArrayBuffer(24));
  return {
    cells,
    /** Moves the clock: back for a negative `ms`. */
    step: (ms) => void Atomics.add(cells, 0, BigInt(ms)),
    /** Lets time go by, as it does for a process that is stopped. */
    pass(ms) {
      for (const cell of [2, 0]) Atomics.add(cells, cell, BigInt(ms));
    },
    /** Stops the clock, after which only `step` moves it. */
    freeze: () => void Atomics.store(cells, 1, BigInt(Date.now())),
    now: () => (Number(Atomics.load(cells, 1)) || Date.now()) + Number(Atomics.load(cells, 0)),
  };
}
