// Hands worker IDs from one store to another, so that at every moment each can be taken in one of the two at most.
//
// It works in rounds. Each reads both stores and does the first thing that is left to do, so a run that was killed at
// any point is finished by the next. Uniqueness needs no clock and no knowledge of which pools run: a worker ID is
// closed only as it was found, and opened at no less than the bound that it had.
import { FlakepoolError } from '../../../errors.js';
import { groupBy } from '../../../group-by.js';
import { isoOf } from '../../../layout/time.js';
import type { Timeline } from '../../../sequence/timeline.js';
import { networkTtlMs } from '../../lease.js';
import { Claim } from '../../protocol/claim.js';
import { isStandIn, ownerOf, parseOwner, standIn } from '../../protocol/owner.js';
import type { Forgetfulness, LeaseRecord } from '../../protocol/records.js';
import {
  linkOf,
  type MoveTerms,
  newMoveOwner,
  reservedBoundMs,
  reservedFor,
  reservedNameOf,
  usedUntilMs,
} from '../../protocol/reservation-owner.js';
import { type Candidate, describeSlots, type Slot } from '../../protocol/slots.js';
import type { Steps } from '../../protocol/steps.js';
import { mostLostRaces, type StoreContact } from '../../protocol/store-contact.js';
import { keepsRefusing } from '../../protocol/store-errors.js';
import { survey, widestSurvey } from '../../protocol/survey.js';
import { renewsWithinMs, shortWatchMs, watch } from '../watch.js';
import { type Badge, badgeOf, badgeOwner, badgeSlot, joinedGroups, linkBetween } from './badge.js';
import {
  candidatesIn,
  isElsewhere,
  type Pair,
  planClosing,
  planHandover,
  refuseClashes,
  refuseDoubts,
  reservationOf,
  type Side,
  stateOf,
} from './plan.js';

export interface MoveSetup extends Readonly<Record<Side, StoreContact>> {
  /** Every slot of the layout. */
  readonly slots: readonly Slot[];
  /** Default: all that the old store has. */
  readonly workerIds?: ReadonlySet<number>;
  /** The operator vouches that no third store has any of `workerIds`. */
  readonly force?: boolean;
  readonly timeline: Timeline;
  /** For a holder whose token states none. */
  readonly ttlMs: number;
  /** For how long a holder that a store has forgotten may go on minting. */
  readonly quarantineMs: number;
  /** 24 hex digits that nothing else uses. */
  newDigits(): string;
  random(): number;
  /** Told before it watches for running pools. */
  onWatch?(watchMs: number): void;
}

export interface MoveResult {
  /** Every worker ID, as the move left it. */
  readonly pairs: readonly Pair[];
  /** The wanted worker IDs that pools still renew in the old store. */
  readonly running: readonly Candidate[];
  readonly keepsHalf: boolean;
}

type Badges = Readonly<Record<Side, Badge>>;

/** One for the badges, two to close, one to hand over, and one to see that nothing is left. */
const usualRounds = 5;

const isWanted = (pair: Pair) => pair.isWanted;

export class Move {
  readonly #setup: MoveSetup;
  /** By the stores' clocks, at the last survey. */
  readonly #nowMs = { from: 0, to: 0 };
  readonly #mayForget: Partial<Record<Side, Forgetfulness>> = {};
  /** By identity, the bound of each lease that was watched and not renewed. */
  readonly #silent: Partial<Record<Side, Map<string, number | undefined>>> = {};

  constructor(setup: MoveSetup) {
    this.#setup = setup;
  }

  *run(): Steps<MoveResult> {
    const { from, workerIds, newDigits, random } = this.#setup;
    // A read may show a badge that never becomes durable, so each run writes what it relies on.
    let writtenLink: string | undefined;
    let joinedLink: string | undefined;
    for (let round = 0; round < usualRounds + mostLostRaces; round++) {
      if (round >= usualRounds) yield* from.yieldToRivals(round, random());
      const { pairs, badges, ownLink, areOneGroup } = yield* this.#survey();
      refuseClashes(pairs);
      refuseDoubts(pairs, workerIds !== undefined, badges.from);
      yield* this.#refuseWhatCouldBeForgotten(pairs);
      if (!ownLink || ownLink !== writtenLink) {
        writtenLink = yield* this.#writeBadges(badges);
        continue;
      }
      // No link may be written twice for one worker ID, and stores of one group have used their own already.
      const link = areOneGroup ? newDigits().slice(-12) : ownLink;
      if (yield* this.#closeOneSide(pairs, link)) continue;
      const running = yield* this.#findRunning('from', pairs);
      if (!(yield* this.#areSeparated(pairs))) continue;
      joinedLink ??= yield* this.#writeBadges(badges, joinedGroups(badges.to, badges.from, ownLink));
      if (!joinedLink) continue;
      const { moving, keepsHalf } = planHandover(pairs, new Set(running));
      if (moving.length === 0) return { pairs, running: candidatesIn('from', running.filter(isWanted)), keepsHalf };
      yield* this.#handOver(moving, link);
    }
    throw keepsRefusing(from.store.name);
  }

  *#survey(): Steps<{ pairs: Pair[]; badges: Badges; ownLink?: string; areOneGroup: boolean }> {
    const { slots, workerIds, force = false, timeline } = this.#setup;
    const [from, to] = [yield* this.#read('from'), yield* this.#read('to')];
    const [oldBadge, newBadge] = [badgeOf(from.pop()?.record), badgeOf(to.pop()?.record)];
    // A copy of a store has the badge of its original, and needs one of its own.
    const badges: Badges = {
      from: oldBadge,
      to: oldBadge.id === newBadge.id ? { ...newBadge, id: undefined, groups: [] } : newBadge,
    };
    const ownLink = linkBetween(oldBadge.record?.owner, newBadge.record?.owner);
    const areOneGroup = badges.to.groups.some((group) => badges.from.groups.includes(group));
    const isStrange = (record: LeaseRecord | undefined) =>
      !areOneGroup && ![undefined, ownLink].includes(linkOf(record));
    const pairs = slots.map((slot, index): Pair => {
      const records = { from: from[index].record, to: to[index].record };
      const [old, fresh] = (['from', 'to'] as const).map((side) => stateOf(records[side], timeline, this.#nowMs[side]));
      const isForced = force && (workerIds?.has(slot.workerId) ?? false);
      return {
        ...slot,
        isWanted: workerIds?.has(slot.workerId) ?? true,
        isForced,
        records,
        hasStrangeLink: !isForced && (isStrange(records.from) || isStrange(records.to)),
        // A store that may forget may have used a worker ID of which it has no record.
        from: old === 'unused' && fresh !== 'closed' && this.#mayForget.from ? 'free' : old,
        to: fresh,
      };
    });
    return { pairs, badges, ownLink, areOneGroup };
  }

  /** The badge comes last. */
  *#read(side: Side): Steps<Candidate[]> {
    const slots = [...this.#setup.slots, badgeSlot];
    const candidates: Candidate[] = [];
    for (let start = 0; start < slots.length; start += widestSurvey) {
      const found = yield* survey(this.#setup[side], slots.slice(start, start + widestSurvey));
      candidates.push(...found.candidates);
      this.#nowMs[side] = found.storeTimeMs ?? found.localMs;
      this.#mayForget[side] = found.mayForget;
    }
    return candidates;
  }

  /** Gives their link, or nothing if a badge has changed. If the two are one store, the second write meets the first. */
  *#writeBadges(badges: Badges, groups?: readonly string[]): Steps<string | undefined> {
    const { from, to, newDigits } = this.#setup;
    const [oldOwner, newOwner] = [badges.from, badges.to].map((badge) =>
      badgeOwner({ ...badge, groups: groups ?? badge.groups }, newDigits()),
    );
    if ((yield* new Claim(from, oldOwner).take([badges.from], 0)).length > 0) return undefined;
    const [lost] = yield* new Claim(to, newOwner).take([badges.to], 0);
    if (lost?.record?.owner === oldOwner) throw oneStore();
    return lost ? undefined : linkBetween(oldOwner, newOwner);
  }

  /** A store that may forget must never be what keeps a worker ID closed, or keeps a pool's successor waiting. */
  *#refuseWhatCouldBeForgotten(pairs: readonly Pair[]): Steps<void> {
    const side = (['to', 'from'] as const).find((one) => this.#mayForget[one]);
    if (!side) return;
    const refusal = (problem: string) =>
      new FlakepoolError(
        'ERR_LEASE_STORE',
        `${this.#setup[side].store.name} ${this.#mayForget[side]?.cause}, so it could forget a move. ${problem}`,
      );
    if (!pairs.every(isWanted)) throw refusal('It cannot share out worker IDs: move them all.');
    const running = [...(yield* this.#findRunning('from', pairs)), ...(yield* this.#findRunning('to', pairs))];
    if (running.length > 0) {
      throw refusal(`Stop every pool first. Some still renew worker IDs ${describeSlots(running)}.`);
    }
    if (side === 'from') return;
    const otherStore = 'Move to a store that keeps its writes';
    const lasting = pairs.filter((pair) => pair.from === 'reserved' || isElsewhere(pair));
    if (lasting.length > 0) {
      throw refusal(`Worker IDs ${describeSlots(lasting)} are reserved, or belong to a third store. ${otherStore}.`);
    }
    const lastMs = pairs.reduce((ms, { records }) => Math.max(ms, usedUntilMs(records.from)), 0);
    // A store that may forget takes on a quarantine's worth of time from another such store, and no more.
    if (lastMs > this.#nowMs.to + 2 * this.#setup.quarantineMs) {
      throw refusal(`A lease runs until ${isoOf(lastMs)}. ${otherStore}, or try again after that time.`);
    }
  }

  /** Watches once. A lease that is taken or renewed after that counts as running, as does one too long to watch. */
  *#findRunning(side: Side, pairs: readonly Pair[]): Steps<Pair[]> {
    const { [side]: contact, ttlMs, onWatch } = this.#setup;
    const held = pairs.filter((pair) => pair[side] === 'held' && !isStandIn(pair.records[side]?.owner));
    if (!this.#silent[side]) {
      const watchMsFor = ({ record }: Candidate) => renewsWithinMs(parseOwner(record?.owner)?.terms?.ttlMs ?? ttlMs);
      const watched = candidatesIn(side, held).filter((one) => watchMsFor(one) <= shortWatchMs);
      const watchMs = watched.reduce((ms, one) => Math.max(ms, watchMsFor(one)), 0);
      if (watchMs > 0) onWatch?.(watchMs);
      const changed = new Set((yield* watch(contact, watched, watchMs, watched.length)).changed);
      const silent = watched.filter((one) => !changed.has(one));
      this.#silent[side] = new Map(silent.map(({ identity, record }) => [identity, record?.boundMs]));
    }
    return held.filter(({ identity, records }) => this.#silent[side]?.get(identity) !== records[side]?.boundMs);
  }

  /** Closes in the new store first. False if each worker ID is open in one store at most. */
  *#closeOneSide(pairs: readonly Pair[], link: string): Steps<boolean> {
    const closing = planClosing(pairs);
    const [side, keeper] = closing.to.length > 0 ? (['to', 'from'] as const) : (['from', 'to'] as const);
    const floorMsOf = (pair: Pair) => (pair.records[side] ? aboveBothMs(pair) : 0);
    for (const group of groupBy(yield* this.#prepareToKeep(keeper, closing[side], floorMsOf), floorMsOf)) {
      yield* this.#reserve(side, group, { link, floorMs: floorMsOf(group[0]) });
    }
    return closing[side].length > 0;
  }

  /** Gives the pairs that `side` still has. Each then has a record there, whose bound covers the other store's too. */
  *#prepareToKeep(side: Side, pairs: readonly Pair[], floorMsOf: (pair: Pair) => number): Steps<Pair[]> {
    const needsWrite = (pair: Pair) =>
      !pair.records[side] || (pair[side] === 'free' && pair.records.from && pair.records.to);
    const prepared = yield* this.#confirm(
      side,
      pairs.filter((pair) => !needsWrite(pair)),
    );
    for (const group of groupBy(pairs.filter(needsWrite), floorMsOf)) {
      const floorMs = floorMsOf(group[0]);
      const claim = new Claim(this.#setup[side], this.#standInOwner(floorMs));
      yield* claim.take(candidatesIn(side, group), floorMs);
      prepared.push(...wonBy(claim, group));
    }
    return prepared;
  }

  /** Gives the pairs whose record in `side` is released or still has its owner. A renewal that adds nothing proves that. */
  *#confirm(side: Side, pairs: readonly Pair[]): Steps<Pair[]> {
    const confirmed: Pair[] = [];
    for (const group of groupBy(pairs, ({ records }) => records[side]?.owner)) {
      const owner = group[0].records[side]?.owner;
      confirmed.push(...(owner ? yield* new Claim(this.#setup[side], owner).renew(group, 0) : group));
    }
    return confirmed;
  }

  /** A read may show a write that never becomes durable. A handover and the operator both rely on what is closed. */
  *#areSeparated(pairs: readonly Pair[]): Steps<boolean> {
    for (const side of ['to', 'from'] as const) {
      const shut = pairs.filter(({ records }) => reservedFor(records[side]));
      if ((yield* this.#confirm(side, shut)).length < shut.length) return false;
    }
    return true;
  }

  *#handOver(pairs: readonly Pair[], newLink: string): Steps<void> {
    const { quarantineMs, newDigits } = this.#setup;
    const forgottenMs = this.#mayForget.from ? this.#nowMs.from + quarantineMs : 0;
    const wasUsed = ({ records }: Pair) => usedUntilMs(records.from) > 0 || usedUntilMs(records.to) > 0;
    const floorMsOf = (pair: Pair) => Math.max(wasUsed(pair) ? aboveBothMs(pair) : 0, forgottenMs);
    const keyOf = (pair: Pair) =>
      JSON.stringify([floorMsOf(pair), reservationOf(pair), linkOf(pair.records.to), reservedNameOf(pair.records.to)]);
    for (const group of groupBy(pairs, keyOf)) {
      const [floorMs, name] = [floorMsOf(group[0]), reservationOf(group[0])];
      // The new store has no link where it has a reservation of its own.
      const [link, writer] = [linkOf(group[0].records.to), reservedNameOf(group[0].records.to)];
      // A token of this run, so that a late request of a run that died opens nothing. It keeps the name that it replaces,
      // since the old store may have been closed after it was read.
      const inNewStore = yield* this.#reserve('to', group, { link, name: name ?? writer, floorMs });
      const closing = { link: link ?? newLink, floorMs };
      const inOldStore = yield* this.#reserve('from', wonBy(inNewStore, group), closing);
      if (!link) continue;
      const opened = yield* this.#open(closedBy(inNewStore, inOldStore.won), { name, floorMs });
      // A backup or a copy of the new store still has the link, and would pass for an interrupted handover.
      const retired = newMoveOwner({ link: newDigits().slice(-12), floorMs }, newDigits());
      yield* new Claim(this.#setup.from, retired, () => floorMs).take(closedBy(inOldStore, opened), reservedBoundMs);
    }
  }

  /** The token carries `floorMs`, so that a kill loses nothing. */
  *#reserve(side: Side, pairs: readonly Pair[], terms: MoveTerms): Steps<Claim> {
    const claim = new Claim(this.#setup[side], newMoveOwner(terms, this.#setup.newDigits()), () => terms.floorMs);
    yield* claim.take(candidatesIn(side, pairs), reservedBoundMs);
    return claim;
  }

  /**
   * Gives the slots that the new store has opened. A bound that is still to come may be a frozen pool's, so each stays
   * a lease, which `clear` is slow to end.
   */
  *#open(closed: readonly Candidate[], { name, floorMs }: MoveTerms): Steps<Slot[]> {
    const owner =
      name === undefined ? this.#standInOwner(floorMs) : newMoveOwner({ name, floorMs }, this.#setup.newDigits());
    const opening = new Claim(this.#setup.to, owner, () => floorMs);
    yield* opening.take(closed, name === undefined ? floorMs : reservedBoundMs);
    return opening.won;
  }

  /** Its time is after the bound, so that a frozen pool that finds this token does not take it for a lost write. */
  #standInOwner(floorMs: number): string {
    return ownerOf(standIn, this.#setup.newDigits(), {
      takenAtMs: floorMs + 1,
      ttlMs: networkTtlMs,
      mayBeLong: true,
    });
  }
}

/** With a higher bound, a record never again looks as it does now. So a late request that names it cannot match. */
function aboveBothMs({ records }: Pair): number {
  return Math.max(usedUntilMs(records.from), usedUntilMs(records.to)) + 1;
}

function closedBy({ owner }: Claim, slots: readonly Slot[]): Candidate[] {
  return slots.map((slot) => ({ ...slot, record: { owner, boundMs: reservedBoundMs } }));
}

function wonBy({ won }: Claim, pairs: readonly Pair[]): Pair[] {
  const identities = new Set(won.map(({ identity }) => identity));
  return pairs.filter(({ identity }) => identities.has(identity));
}

function oneStore(): FlakepoolError {
  return new FlakepoolError(
    'ERR_INVALID_OPTION',
    'The old store and the new one hold the same records, so they are one store. Nothing was moved. A store that ' +
      'only has a new address needs no move: give the pools that address.',
  );
}
