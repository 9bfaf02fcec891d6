/** A scripted clock for `openPool(options, clock.cells)`: every thread of the pool reads it. */
export function scriptedClock() {
  const cells = new BigInt64Array(new SharedArrayBuffer(16));
  return {
    cells,
    /** Moves the clock: back for a negative `ms`. */
    step: (ms) => void Atomics.add(cells, 0, BigInt(ms)),
    /** Stops the clock, after which only `step` moves it. */
    freeze: () => void Atomics.store(cells, 1, BigInt(Date.now())),
    now: () => (Number(Atomics.load(cells, 1)) || Date.now()) + Number(Atomics.load(cells, 0)),
  };
}
