import { checkChoice, invalidOption, show } from '../checks.js';
import { defineLayout, type Fields, type Layout, layouts } from '../layout/index.js';
import { longestTickMs } from '../layout/layout.js';
import { checkTime, isoOf, refuseOtherUnits } from '../layout/time.js';
import { type FlagValues, integerFlag } from './flags.js';

const bitsExample = 'timestamp=41,worker=10,sequence=12';

export const layoutHelp = `  --layout NAME        snowflake (default), twitter, unix, discord, instagram,
                       sonyflake, tsid, mastodon or safeInteger
  --epoch TIME         replace the layout's epoch: 2024-01-01T00:00:00Z, or Unix ms
  --bits FIELDS        replace its fields, high to low: ${bitsExample}
  --tick-ms N          replace the length of its tick` as const;

export function layoutOf(values: FlagValues<typeof layoutHelp>): Layout {
  const { layout: name = 'snowflake', epoch, bits, 'tick-ms': tickMs } = values;
  const layout: Layout = layouts[checkChoice('--layout', name, Object.keys(layouts) as (keyof typeof layouts)[])];
  if ((epoch ?? bits ?? tickMs) === undefined) return layout;
  return defineLayout({
    // As text, because this time's unit has been checked.
    epoch: isoOf(epoch === undefined ? layout.epoch : timeArgument('--epoch', epoch)),
    bits: bits === undefined ? layout.bits : bitsOf(bits),
    tickMs: tickMs === undefined ? layout.tickMs : integerFlag('--tick-ms', tickMs, 1, longestTickMs),
  });
}

function bitsOf(list: string): Fields {
  const widths = new Map<string, number>();
  for (const item of list.split(',')) {
    const [, name, width] = /^\s*([^\s=]+)\s*=\s*(\d+)\s*$/.exec(item) ?? [];
    if (name === undefined || widths.has(name)) {
      throw invalidOption(`--bits takes each field once, as in ${bitsExample}. ${show(item)} does not fit that.`);
    }
    widths.set(name, Number(width));
  }
  return Object.fromEntries(widths) as Fields;
}

/** Reads ISO 8601 text or Unix milliseconds. */
export function timeArgument(name: string, text: string): number {
  if (!/^\d+$/.test(text)) return checkTime(name, text);
  refuseOtherUnits(name, Number(text));
  return Number(text);
}
