// Faults in the reader, the ring and the producer, which lockstep.js must find. See mutants.js for their form.
const lookout = 'pool/reader/lookout.js';
const supply = 'pool/reader/supply.js';
const loadBeat = 'this.#beat = Atomics.load(this.beatWord, 0);';

export const readerMutants = {
  "the loser of a ring's swap keeps its copy": { edits: [['ring/ring.js', 'if (lost === 0)', 'if (true)']] },
  "the loser of a ring's swap keeps its run": {
    edits: [['ring/ring.js', 'won && count > 0', 'count > 0']],
  },
  'the cache is never checked for age': {
    edits: [[supply, 'this.#frontTick() < oldest', 'false']],
    shows: 'stale',
  },
  'next() does not look at the beat': {
    edits: [['pool/reader/blocking-calls.js', ' || beatWord[0] !== lookout.trustedBeat', '']],
    shows: 'stale',
  },
  'the beat is read after the clock': {
    edits: [[lookout, 'this.trustedBeat = this.#beat;', `${loadBeat} $&`]],
    shows: 'stale',
  },
  'a beat is trusted that promised no other': { edits: [[lookout, '!this.#beatIsKept', 'false']], shows: 'stale' },
  'the cache is vouched for past its tick': {
    edits: [[lookout, 'startOf(tick + 1)', 'startOf(tick + 2)']],
    shows: 'stale',
  },
  'old IDs are taken from a ring below half the ceiling': {
    edits: [[lookout, 'mintAgeMs > 0 ?', 'this.#beatIsKept ?']],
    shows: 'stale',
  },
  'the floor does not follow a draw': {
    edits: [['pool/reader/merger.js', /this\.floor = drawn\.end;(?=\s+if \(offer)/, '']],
    shows: 'order',
  },
  'runs pass a cache that still has IDs': {
    edits: [[supply, /if \(asRuns\)\s+this\.#discard\(cacheSize\);/, '']],
    shows: 'order',
  },
  'a tick that is not due is minted': { edits: [['pool/reader/merger.js', 'tick > newest', 'false']], shows: 'early' },
  'the seal is not checked after the swap': {
    edits: [['pool/memory/allotter.js', 'grant.generation() !== this.#generation', 'false']],
    shows: 'uncovered',
  },
};
