import type { Lab } from '../lab.js';
import * as publicIds from '../rate/public-ids.js';
import { entrantsOf, type Result, race, ratioGoal, ratioOf } from '../rate/race.js';
import { millions, times } from '../report/format.js';
import { reading, type Suite } from '../suite.js';

const entrant = entrantsOf(publicIds);
const rounds = 11;

async function format(lab: Lab) {
  const entrants = [entrant('format', 'plain'), entrant('format', 'opaque'), entrant('typeidMaking')];
  const [plain, opaque, theirs] = await race(lab, entrants, rounds);
  return [
    ratioGoal('plain `format` / typeid-js making an ID', plain, theirs, 10),
    ratioGoal('opaque `format` / typeid-js making an ID', opaque, theirs, 0.8),
  ];
}

async function parse(lab: Lab) {
  const entrants = [entrant('parse', 'plain'), entrant('parse', 'opaque'), entrant('typeidParsing')];
  const [plain, opaque, baseline] = await race(lab, entrants, rounds);
  const line = (form: string, ours: Result) =>
    reading(
      `${form} \`parse\` / typeid-js \`fromString\``,
      times(ratioOf(ours, baseline)),
      { ours, baseline },
      `${millions(ours.rate)} / ${millions(baseline.rate)}`,
    );
  return [line('plain', plain), line('opaque', opaque)];
}

export default {
  about: 'typed and opaque IDs as text, against typeid-js',
  rows: { 'typed-format': format, 'typed-parse': parse },
} satisfies Suite;
