/** A seeded source of test values (a Weyl sequence through an integer mixer), so that a failure can be replayed. */
export function seeded(seed) {
  let state = seed | 0;
  const fraction = () => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
  const between = (min, max) => min + Math.floor(fraction() * (max - min + 1));
  return {
    fraction,
    /** A whole number from `min` to `max`, both included. */
    between,
    chance: (probability) => fraction() < probability,
    pick: (choices) => choices[between(0, choices.length - 1)],
  };
}
