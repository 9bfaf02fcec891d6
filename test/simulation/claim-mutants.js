// Faults in the adapter, backfills, reservations, clears, long leases and moves. mutants.js says what a mutant is.
const adapter = 'lease/stores/compare-and-set/adapter.js';
const claim = 'lease/protocol/claim.js';
const clear = 'lease/clients/clear.js';
const clockWatch = 'lease/clients/holder/clock-watch.js';
const grant = 'lease/clients/holder/grant.js';
const holder = 'lease/clients/holder/holder.js';
const move = 'lease/clients/move/move.js';
const reservation = 'lease/clients/reservation.js';
const span = 'lease/clients/span.js';
const tokens = 'lease/protocol/reservation-owner.js';
const trustsAnyStore = ['lease/protocol/survey.js', 'found?.mayForget', 'false'];

/** By variant and then by name: the violation that it shows, and its edits. */
const table = {
  'starting-over': {
    'a pool never starts over': ['stall', [clockWatch, 'return this.#offsetsBeforeJumps.some(', 'return [].some(']],
    'a pool starts over after any step back': [
      'order',
      [clockWatch, 'return this.#offsetsBeforeJumps.some(', 'return true || [].some('],
    ],
  },
  adapter: {
    'a refused write counts as done': [
      'duplicate',
      [adapter, 'outcomes[index] !== true', "typeof outcomes[index] !== 'boolean'"],
    ],
    "a list's word is taken for the asker's own record": [
      'alarm',
      [adapter, 'return found.record;', 'return undefined;'],
    ],
    "a list's word is taken for a lost write": [
      'hearsay',
      [adapter, 'showsLostWrite(found?.record, owner, heldMs, true)', 'false'],
    ],
    'a refused write is not followed by a list': [
      'stall',
      [adapter, 'this.#known.set(identity, readEntry(text, this.#scope, this.#whereaboutsOf(identity)))', ';'],
    ],
  },
  backfills: {
    'a bound before `from` is enough, whatever its tick': [
      'duplicate',
      [span, 'return isFree(', 'return record?.boundMs < span.fromMs || isFree('],
    ],
    'a worker ID that is free now counts as unused': [
      'duplicate',
      [span, 'return isFree(', 'return !record?.owner || isFree('],
    ],
    'the take covers only the start of the span': [
      'uncovered',
      [span, 'take(chosen, span.toMs)', 'take(chosen, span.fromMs)'],
    ],
    "another's record counts as a win": ['duplicate', [claim, 'record?.owner === owner', 'record?.boundMs >= boundMs']],
    'a job that is given back forgets the bound that it found': [
      'lowered',
      [claim, 'releaseOf(batch, usedUntilMs)', 'releaseOf(batch.map((one) => ({ ...one, floorMs: 0 })), usedUntilMs)'],
    ],
    'a job gives back the span that it used': [
      'uncovered',
      [claim, 'releaseOf(batch, usedUntilMs)', 'releaseOf(batch)'],
    ],
    'rows move past `to`': [
      'uncovered',
      ['backfill/minter.js', 'Math.min(timeMs + maxShiftMs, toMs)', 'timeMs + maxShiftMs'],
    ],
    "a crowded tick's counter starts anew": [
      'duplicate',
      ['backfill/counters.js', 'own.set(tick, this.number + 1)', 'own.set(tick, 1)'],
    ],
    'a backfill trusts a store that may forget': ['forgettable', trustsAnyStore],
  },
  reservations: {
    'a reservation takes a worker ID in the tick of its bound': [
      'duplicate',
      [reservation, '!isFree(record, timeline, nowMs)', 'record?.boundMs > nowMs'],
    ],
    'a loser gives back more than it took': ['lowered', [claim, 'record?.boundMs ?? 0', '0']],
    'another name counts as its own': ['unreserved', [reservation, 'foreign.length > 0', 'false']],
    "a reservation's last renewal is not checked": [
      'unreserved',
      [claim, /records\[index\]\?\.owner === owner && [^)]*/, 'true'],
    ],
    'a reservation trusts a store that may forget': ['forgettable', trustsAnyStore],
  },
  clears: {
    'a clear goes below the present': [
      'lowered',
      [clear, 'reservation.takenAtMs) : storeTimeMs', 'reservation.takenAtMs) : 0'],
    ],
    'a clear does not watch': ['cleared', [clear, 'watch(contact, found, watchMs, 1)', 'watch(contact, found, 0, 1)']],
  },
  'long-leases': {
    'a reader passes the stored bound': ['uncovered', [grant, 'Math.min(wantedMs, this.storedBoundMs())', 'wantedMs']],
    'a reader follows a clock that has leapt': ['early', [grant, 'hasJumped || ', '']],
    'the bound for minting is the stored one': ['early', [holder, 'Math.min(storedMs, frontMs + ttlMs)', 'storedMs']],
    'readers do not use a long lease': ['outage', [grant, 'hasJumped || ', 'true || ']],
    'a leap is undone only once the store answers': ['outage', [holder, 'this.#time.undoJump() ?', 'false ?']],
    'a store that may forget gives long leases': [
      'future',
      [holder, ' && storeKeepsWrites', ''],
      ['lease/clients/holder/lease-length.js', 'if (mayForget)', 'if (false)'],
    ],
    'a silent long lease is cleared': ['cleared', [clear, 'long.length > 0', 'false']],
  },
  moves: {
    'a move closes nothing first': ['shared', [move, 'yield* this.#closeOneSide(pairs, link)', 'false']],
    'a move opens what it failed to close': ['shared', [move, 'inOldStore.won', 'inNewStore.won']],
    "a move forgets the old store's bound": [
      'lowered',
      [move, 'wasUsed(pair) ? aboveBothMs(pair) : 0', 'usedUntilMs(pair.records.to)'],
    ],
    'a closing token carries no bound': ['lowered', [tokens, 'floorMs + 1', '1']],
    'all runs have one token': [
      'shared',
      [move, 'newMoveOwner(terms, this.#setup.newDigits())', "newMoveOwner(terms, '0'.repeat(24))"],
    ],
    'each run closes under a link of its own': [
      'stranded',
      [move, '#closeOneSide(pairs, link))', '#closeOneSide(pairs, this.#setup.newDigits().slice(-12)))'],
    ],
    'the store that keeps a worker ID keeps its lower bound': [
      'uncovered',
      [move, 'closing[side], floorMsOf)', 'closing[side], ({ records }) => usedUntilMs(records[keeper]) + 1)'],
    ],
    "a reservation's copy can be cleared": ['shared', [tokens, 'link && name !== undefined', 'false']],
    'a closed worker ID can be cleared': ['cleared', [clear, 'closed.length > 0', 'false']],
    "a moved lease's token has an early time": ['alarm', [move, 'takenAtMs: floorMs + 1', 'takenAtMs: 1']],
  },
  'adapter-moves': {
    'a move believes a read of what is closed': ['shared', [move, 'yield* this.#areSeparated(pairs)', 'true']],
  },
  'forgetful-moves': {
    'a forgotten lease counts as unused': ['duplicate', [move, 'this.#nowMs.from + quarantineMs', '0']],
    'a move leaves pools on a store that may forget': ['forgettable', [move, 'running.length > 0', 'false']],
  },
};

export const claimMutants = Object.fromEntries(
  Object.entries(table).flatMap(([variant, mutants]) =>
    Object.entries(mutants).map(([name, [shows, ...edits]]) => [name, { variant, shows, edits }]),
  ),
);

/** For the exhaustive search, each with the `smallCase` that finds it. */
export const smallCaseMutants = {
  'a take that outlasts a step back of the clock lowers a bound, as it once did': {
    smallCase: 'two pools and two worker IDs',
    shows: 'lowered',
    edits: [
      [holder, 'Math.min(this.#take?.terms.takenAtMs ?? nowMs, nowMs)', 'this.#take?.terms.takenAtMs ?? nowMs'],
      [claim, /Math\.max\(wantedBoundMs, .*\);/, 'wantedBoundMs;'],
    ],
  },
  'take compares only the owner': {
    smallCase: 'two pools',
    shows: 'duplicate',
    edits: [['lease/protocol/records.js', ' && record?.boundMs === found?.boundMs', '']],
  },
  'a late renewal lowers the bound': {
    smallCase: 'two pools',
    shows: 'uncovered',
    edits: [['lease/protocol/records.js', ' && record.boundMs < request.boundMs', '']],
  },
  'any rival is taken for a lost write': {
    smallCase: 'two pools',
    shows: 'alarm',
    edits: [['lease/protocol/lost-writes.js', ' && rivalTerms.takenAtMs <= heldUntilMs', '']],
  },
  'a move opens what it failed to close': {
    ...claimMutants['a move opens what it failed to close'],
    smallCase: 'a move and a backfill',
  },
};
