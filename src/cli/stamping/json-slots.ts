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
import type { Reader } from '../reading/reader.js';
import type { Rows } from '../reading/scanner.js';
import { aroundId, checkKept, type Form, otherName, type SlotOptions, Slots, type Stampable } from './slots.js';

const inPlaceOfValue = aroundId('"', '"');

export function jsonSlots(reader: Reader, options: SlotOptions): Stampable {
  return {
    separator: undefined,
    opening: reader.encoded(Buffer.from(reader.mark)),
    batches: batchesOf(reader, options),
  };
}

async function* batchesOf(reader: Reader, { column, fill, timeColumn }: SlotOptions): AsyncGenerator<Slots> {
  const slots = new Slots(reader);
  const newKeys = new Map<string, Form[]>();
  /** Set while no line has had the time's key, which is then more likely misspelt than empty. */
  let noTimeKey: Error | undefined;
  let hasTimeKey = false;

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
    if (!place.exists) {
      const [, inside] = spanIn(lines, row, place.path);
      slots.add(inside, inside, newKey(place.key, place.parent));
    } else if (!fill) {
      throw new Error(`This line already has a key ${show(place.key)}. ${otherName}`);
    } else if (place.parent[place.key] === null || place.parent[place.key] === '') {
      slots.add(...spanIn(lines, row, [...place.path, place.key]), inPlaceOfValue);
    } else {
      checkKept(textAt(source, place) ?? '', column);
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
}
