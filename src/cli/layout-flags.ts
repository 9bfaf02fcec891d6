import { checkChoice } from '../checks.js';
import { defineLayout, type Layout, layouts } from '../layout/index.js';
import { checkTime, isoOf, refuseOtherUnits } from '../layout/time.js';
import type { FlagValues } from './flags.js';

export const layoutFlags = { layout: { type: 'string' }, epoch: { type: 'string' } } as const;

export const layoutHelp = `  --layout NAME        snowflake (default), twitter, unix, discord, instagram,
                       sonyflake, tsid, mastodon or safeInteger
  --epoch TIME         replace the layout's epoch: 2024-01-01T00:00:00Z, or Unix ms`;

export function layoutOf({ layout: name = 'snowflake', epoch }: FlagValues<typeof layoutFlags>): Layout {
  const layout: Layout = layouts[checkChoice('--layout', name, Object.keys(layouts) as (keyof typeof layouts)[])];
  if (epoch === undefined) return layout;
  // As text, because this time's unit has been checked.
  return defineLayout({ ...layout, epoch: isoOf(timeArgument('--epoch', epoch)) });
}

/** Reads ISO 8601 text or Unix milliseconds. */
export function timeArgument(name: string, text: string): number {
  if (!/^\d+$/.test(text)) return checkTime(name, text);
  refuseOtherUnits(name, Number(text));
  return Number(text);
}
