// Checks the IDs of any number of inputs, and reports on them all.
import { fieldOf } from '../../layout/decoder.js';
import { isoOf } from '../../layout/time.js';
import { highWord, lowWord, type WordField } from '../../layout/words.js';
import { WorkerIdSet } from '../../lease/worker-ids.js';
import type { Input } from '../io/input.js';
import { tell } from '../io/output.js';
import { grouped, inFile } from '../messages.js';
import type { IdBatch, IdSource } from './batch.js';
import { type FileLine, IdLog, mostListed } from './duplicates.js';
import { readIds } from './read.js';
import { IdSurvey } from './survey.js';

// How many unreadable IDs, and how many duplicates, are worth a person's reading.
const mostShown = 20;
// Of one field.
const mostValues = 65_536;

/** Complains at once of the first unreadable IDs, and of IDs that lost digits. `warnings` are for standard error. */
export async function verdictOn(inputs: Input[], source: IdSource) {
  const { layout, packed } = source;
  const namesFiles = inputs.length > 1;
  const where = ({ file, line }: FileLine) => `${namesFiles ? `${file} ` : ''}${packed ? 'position' : 'line'} ${line}`;
  const survey = new IdSurvey(layout);
  const log = new IdLog();
  const names = Object.keys(layout.bits).filter((name) => name !== 'timestamp' && name !== 'sequence');
  const seen = names.map((name) => ({ name, field: fieldOf(layout, name), values: new Set<number>() }));
  let unreadable = 0;
  let isDamaged = false;

  for (const input of inputs) {
    const file = input.name;
    try {
      for await (const batch of readIds(input, source)) {
        const shown = batch.problems.slice(0, Math.max(0, mostShown - unreadable));
        unreadable += batch.problems.length;
        await tell(...shown.map(({ line, message }) => `${where({ file, line })}: ${message}`));
        log.add(batch, file);
        survey.add(batch);
        for (const { field, values } of seen) collect(batch, field, values);
      }
    } catch (error) {
      throw namesFiles ? inFile(file, error) : error;
    }
    const damage = survey.endInput();
    isDamaged ||= damage?.isSure === true;
    if (damage) await tell(`${damage.isSure ? '' : 'warning: '}${namesFiles ? `${file}: ` : ''}${damage.message}`);
  }

  const { count } = survey;
  const { firstDescent = null } = log;
  const { repeats, different, duplicates } = log.duplicates();
  const [from, to] = [survey.earliest, survey.latest].map(({ ms }) => (count > 0 ? isoOf(ms) : null));
  const ok = repeats === 0 && unreadable === 0 && !isDamaged;
  const sorted = (values: Set<number>) => (values.size > mostValues ? null : [...values].sort((a, b) => a - b));
  const { worker: workerIds = [], ...fields } = Object.fromEntries(
    seen.map(({ name, values }) => [name, sorted(values)]),
  );
  const order = { inOrder: !firstDescent, firstOutOfOrder: firstDescent };
  const facts = { ok, count, from, to, workerIds, fields, ...order, unreadable, repeats, duplicates };

  const rows = [['IDs', grouped(count)]];
  if (from && to) {
    rows.push(['from', from], ['to', to]);
    for (const { name, values } of seen) {
      const list = values.size > mostValues ? `more than ${mostValues} different values` : WorkerIdSet.of([...values]);
      rows.push([name === 'worker' ? 'worker IDs' : name, String(list)]);
    }
    rows.push(['in order', firstDescent ? `no, first at ${where(firstDescent)}` : 'yes']);
  }
  rows.push(['unreadable', grouped(unreadable)], ['duplicates', grouped(repeats)]);
  const width = Math.max(...rows.map(([name]) => name.length));
  const lines = rows.map(([name, value]) => `${name.padEnd(width)}  ${value}`);
  for (const { id, times, places } of duplicates.slice(0, mostShown)) {
    const more = times > places.length ? ` and ${grouped(times - places.length)} more` : '';
    lines.push(`  ${id}: ${places.map(where).join(', ')}${more}`);
  }
  if (different > mostShown) {
    lines.push(`  and ${grouped(different - mostShown)} more; --json lists up to ${grouped(mostListed)}`);
  }
  const warnings = ok && count === 0 ? ['warning: The input holds no IDs.'] : survey.warnings();
  return { facts, table: lines.join('\n'), warnings };
}

/** Adds the values that a batch's IDs have in a field, until there are too many. */
function collect({ count, words }: IdBatch, field: WordField, values: Set<number>): void {
  for (let index = 0, last = -1; index < count; index++) {
    const value = field.read(words[2 * index + highWord], words[2 * index + lowWord]);
    if (value !== last && values.size <= mostValues) values.add(value);
    last = value;
  }
}
