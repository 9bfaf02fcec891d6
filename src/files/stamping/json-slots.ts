// Where IDs go in JSON Lines.
import { show } from '../../checks.js';
import { atLine } from '../io/input.js';
import { cellOf } from '../reading/cells.js';
import {
  isBlankLine,
  type JsonObject,
  noSuchKey,
  objectOf,
  placeOf,
  readJsonLines,
  spanOf,
  textAt,
} from '../reading/json-lines.js';
import type { Reading } from '../reading/open.js';
import type { Rows } from '../reading/scanner.js';
import { aroundId, type Form, keep, otherName, type SlotOptions, Slots, type Stampable } from './slots.js';

const inPlaceOfValue = aroundId('"', '"');

export function jsonSlots(reading: Reading, options: SlotOptions): Stampable {
  const { reader } = reading;
  return {
    separator: undefined,
    opening: reader.encoded(Buffer.from(reader.mark)),
    batches: batchesOf(reading, options),
  };
}

async function* batchesOf({ reader, doubts }: Reading, options: SlotOptions): AsyncGenerator<Slots> {
  const { column, fill, timeColumn } = options;
  const slots = new Slots(reader);
  const newKeys = new Map<string, Form[]>();
  /** Set while no line has had the time's key, which is then more likely misspelt than empty. */
  let noTimeKey: Error | undefined;
  let hasTimeKey = false;
  /** For each depth at which lines have the column, the first of them. */
  const firstLines: number[] = [];

  function newKey(key: string, parent: JsonObject): Form {
    const forms = newKeys.get(key) ?? ['"', '",'].map((after) => aroundId(`${JSON.stringify(key)}:"`, after));
    newKeys.set(key, forms);
    for (const _ in parent) return forms[1];
    return forms[0];
  }

  function spanIn(lines: Rows, row: number, path: string[]): [number, number] {
    const start = lines.start(row);
    if (path.length === 0 && reader.bytes[start] === 0x7b) return [start, start + 1];
    const [from, to] = spanOf(reader.bytes.toString('latin1', start, lines.end(row)), path);
    return [start + from, start + to];
  }

  function add(lines: Rows, row: number, source: string): void {
    const object = objectOf(source);
    const place = placeOf(object, column);
    firstLines[place.path.length] ??= lines.line(row);
    if (!place.exists) {
      const [, inside] = spanIn(lines, row, place.path);
      slots.add(inside, inside, newKey(place.key, place.parent));
    } else if (!fill) {
      throw new Error(`This line already has a key ${show(place.key)}. ${otherName}`);
    } else if (place.parent[place.key] === null || place.parent[place.key] === '') {
      slots.add(...spanIn(lines, row, [...place.path, place.key]), inPlaceOfValue);
    } else {
      keep(textAt(source, place) ?? '', options, doubts);
      return;
    }
    if (timeColumn === undefined) return;
    const time = placeOf(object, timeColumn);
    if (time.exists) hasTimeKey = true;
    else noTimeKey ??= atLine(lines.line(row), noSuchKey(time, timeColumn));
    slots.addTime(cellOf((time.exists && textAt(source, time)) || ''), lines.line(row));
  }

  for await (const lines of readJsonLines(reader)) {
    slots.restart(lines);
    for (let row = 0; row < lines.count; row++) {
      const source = lines.textOf(lines.start(row), lines.end(row));
      try {
        if (!isBlankLine(source)) add(lines, row, source);
      } catch (error) {
        throw atLine(lines.line(row), error);
      }
    }
    yield slots;
  }
  if (noTimeKey && !hasTimeKey) throw noTimeKey;
  const [shallow, deep] = firstLines.filter(Boolean);
  if (deep)
    doubts.push(`Line ${shallow} lacks an object that line ${deep} has for ${show(column)}, so its key has a dot.`);
}
