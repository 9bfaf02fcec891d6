// What each write must keep to. A write that breaks a rule is a duplicate waiting for the right rival, and is far sooner
// seen. Tokens are read here and not by the product, so that a fault in the product's reading cannot hide itself.

const reservedBoundMs = Date.UTC(9999, 11, 31, 23, 59, 59, 999);
const reservationForm = /^reserved_[\da-f]{24}([\da-f]+)_(.+)$/;

/** For a complete reservation. A move closes a record with one that has no `name`, or with a copy of another store's. */
export function reservationIn(record) {
  if (!(record?.boundMs >= reservedBoundMs)) return undefined;
  const [, from, name] = reservationForm.exec(record.owner) ?? [];
  if (!name) return undefined;
  const hasWriter = !name.startsWith('in-another-store-');
  return { name: hasWriter && name, fromMs: Number.parseInt(from, 16), isClosed: !hasWriter || from[0] === '0' };
}

/** Until when pools and backfills may have used it. A reservation's token carries the bound that it replaced. */
export function spentUntilMs(record) {
  const reservation = reservationIn(record);
  return reservation ? reservation.fromMs - 1 : (record?.boundMs ?? 0);
}

/** Says how a write lowered a bound, if it did. `replacedMs` is the highest that a take by its owner has replaced. */
export function describeLowering({ op, owner }, before, after, replacedMs = 0) {
  const floorMs = op === 'take' ? spentUntilMs(before) : replacedMs;
  if (spentUntilMs(after) >= floorMs && !(op === 'renew' && after.boundMs < before?.boundMs)) return undefined;
  return `a ${op} by ${owner} made ${JSON.stringify(before)} into ${JSON.stringify(after)}, with ${floorMs} spent`;
}

/**
 * The rest take one worker ID's record in each store. `inForce` has those of the stores that a move has separated for
 * it: a store that no move has reached is open, but has no pools.
 */
export function isCovered(timeMs, records, inForce) {
  const covers = (record) => reservationIn(record)?.name || spentUntilMs(record) >= timeMs;
  return records.some(covers) && inForce.every((record) => reservationIn(record) || covers(record));
}

/** Each store in which it can be taken is one user, and so is each name that it is reserved for. */
export function countUsers(inForce) {
  const reservations = inForce.map(reservationIn);
  const names = new Set(reservations.flatMap((one) => (one && !one.isClosed ? one.name : [])));
  return names.size + reservations.filter((one) => !one).length;
}
