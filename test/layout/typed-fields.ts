// Compiled by types.test.ts, and never run.
import { defineLayout, type Layout, layouts } from 'flakepool/layout';

const layout = defineLayout({ epoch: 0, bits: { timestamp: 41, region: 3, sequence: 12 } });

export const region: number = layout.decode(1n).region;
export const datacenter: number = defineLayout({ ...layouts.twitter, epoch: 0 }).decode('1').datacenter;
export const plain: Layout[] = [layout, layouts.mastodon];

// @ts-expect-error: the layout has no such field
layout.decode(1n).worker;
// @ts-expect-error: region is missing
layout.encode({ timestamp: 0, sequence: 0 });
// @ts-expect-error: sequence is missing
defineLayout({ epoch: 0, bits: { timestamp: 41 } });
