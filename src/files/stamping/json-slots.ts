// Where IDs go in JSON Lines.
import { show } from '../../checks.js';
import { atLine } from '../messages.js';
import { cellOf } from '../reading/cells.js';
import { type KeyPlace, noSuchKey, placeOf, readJsonLines, textAt } from '../reading/json-lines.js';
import type { JsonObject } from '../reading/json-object.js';
import type { KeptIds } from './kept-ids.js';
import { aroundId, type Form, otherName, type SlotOptions, type Slots } from './slots.js';

const inPlaceOfValue = aroundId('"', '"');

/** Fills `slots` with a batch, and then yields. */
export async function* jsonSlots(slots: Slots, kept: KeptIds, { column, fill, timeColumn }: SlotOptions) {
  /** The first line's key, and its forms for an empty object and for any other. */
  let first: { line: number; name: string; forms: Form[] } | undefined;
  /** Set while no line has had the time's key, which is then more likely misspelt than empty. */
  let noTimeKey: Error | undefined;
  let hasTimeKey = false;

  function formFor({ parent, name }: KeyPlace, line: number): Form {
    first ??= { line, name, forms: ['"', '",'].map((after) => aroundId(`${JSON.stringify(name)}:"`, after)) };
    if (name === first.name) return first.forms[Math.min(1, parent.count)];
    throw new Error(
      `Only one of this line and line ${first.line} has the objects that lead to ${show(column)}, so their IDs would be in different places. Add the object, or give a --column with no dot.`,
    );
  }

  function visit(object: JsonObject, line: number): void {
    const place = placeOf(object, column);
    const { parent, member } = place;
    const form = formFor(place, line);
    if (member < 0) {
      slots.add(parent.start + 1, parent.start + 1, form);
    } else {
      if (!fill) throw new Error(`This line already has a key ${show(parent.key(member))}. ${otherName}`);
      const text = textAt(place);
      if (text) {
        kept.add(text);
        return;
      }
      slots.add(parent.valueStart(member), parent.valueEnd(member), inPlaceOfValue);
    }
    if (timeColumn === undefined) return;
    const time = placeOf(object, timeColumn);
    if (time.member >= 0) hasTimeKey = true;
    else noTimeKey ??= atLine(line, noSuchKey(time, timeColumn));
    slots.addTime(cellOf((time.member >= 0 && textAt(time)) || ''), line);
  }

  for await (slots.start of readJsonLines(slots.reader, visit)) {
    slots.end = slots.reader.start;
    yield;
  }
  if (noTimeKey && !hasTimeKey) throw noTimeKey;
}
