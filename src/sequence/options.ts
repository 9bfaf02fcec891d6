// The options, arguments and errors that pools and generators have in common.
import { checkChoice, checkInteger, invalidOption, show } from '../checks.js';
import { FlakepoolError } from '../errors.js';
import { checkLayout, type Layout } from '../layout/layout.js';
import { layouts } from '../layout/layouts.js';
import { checkFields } from './identity.js';

const exhaustionPolicies = ['wait', 'borrow', 'throw'] as const;
export type ExhaustionPolicy = (typeof exhaustionPolicies)[number];

export interface MintOptions<Field extends string = string> {
  /** Default: `layouts.snowflake`. */
  layout?: Layout<Field>;
  /** The values of the layout's fields other than timestamp, worker and sequence. All are required. */
  fields?: Readonly<Record<Exclude<NoInfer<Field>, 'timestamp' | 'worker' | 'sequence'>, number>>;
  /** What a call does when the current tick has no IDs left. Default: `'wait'`. */
  onExhausted?: ExhaustionPolicy;
  /** How far `'borrow'` may run ahead of the clock before it waits. Default: 1000. */
  maxBorrowMs?: number;
  /** The largest backward step of the clock that is ridden out instead of failing calls. Default: 10000. */
  clockToleranceMs?: number;
  /** The longest that a call waits without getting any ID. Default: 5000. */
  timeoutMs?: number;
}

export const mintOptionNames = ['layout', 'fields', 'onExhausted', 'maxBorrowMs', 'clockToleranceMs', 'timeoutMs'];

/** The limit of every option in milliseconds: almost 25 days, as for Node's timers. */
export const longestMs = 2 ** 31 - 1;

export function checkMintOptions(options: MintOptions): Required<MintOptions> {
  const layout = options.layout === undefined ? layouts.snowflake : checkLayout(options.layout);
  const twoTicksMs = 2 * layout.tickMs;
  const { onExhausted = 'wait', maxBorrowMs = 1000, clockToleranceMs = 10_000 } = options;
  const { timeoutMs = Math.max(5000, twoTicksMs) } = options;
  return {
    layout,
    fields: checkFields(layout, options.fields),
    onExhausted: checkChoice('onExhausted', onExhausted, exhaustionPolicies),
    maxBorrowMs: checkInteger('maxBorrowMs', maxBorrowMs, 0, longestMs),
    clockToleranceMs: checkInteger('clockToleranceMs', clockToleranceMs, 0, longestMs),
    timeoutMs: checkInteger('timeoutMs', timeoutMs, twoTicksMs, longestMs, 'It must span two ticks.'),
  };
}

export type IdArray = BigUint64Array | BigInt64Array;

/** Checks the argument of `fill`, and gives an unsigned view of it: minted IDs have the same bytes in both kinds. */
export function unsignedView(array: IdArray): BigUint64Array {
  const kind = ArrayBuffer.isView(array) ? array[Symbol.toStringTag] : undefined;
  if (kind !== 'BigUint64Array' && kind !== 'BigInt64Array') {
    throw invalidOption(`fill takes a BigUint64Array or a BigInt64Array, not ${show(array)}.`);
  }
  // A detached array is empty, and no view can be made of it.
  if (kind === 'BigUint64Array' || array.length === 0) return array as BigUint64Array;
  return new BigUint64Array(array.buffer, array.byteOffset, array.length);
}

export function sequenceExhausted(idsPerTick: number, tickMs: number, wayToMore: string): FlakepoolError {
  return new FlakepoolError(
    'ERR_SEQUENCE_EXHAUSTED',
    `All ${idsPerTick} IDs of this ${tickMs} ms tick are spent. Try again in the next tick, ${wayToMore}, or set ` +
      "onExhausted to 'wait' or 'borrow'.",
  );
}
