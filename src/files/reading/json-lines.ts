// Reads JSON Lines: one object on each line.
import { show } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { atLine, InputError } from '../messages.js';
import { deepestNesting, JsonObject, stringOf } from './json-object.js';
import { longestRow, mostRows, type Reader } from './reader.js';

const blank = /^(?:\s|\cZ)*$/;
// Remarks are no JSON, but must not make the lines below them pass for CSV.
const leadingRemarks = /^\s*(?:(?:[#`]|\/\/).*[\r\n]\s*){0,100}/;
// mongoexport wraps a value in an object that names its type.
const typeWrappers = ['$date', '$numberLong', '$numberInt', '$numberDouble', '$numberDecimal'];
const oneObjectALine = 'Give JSON Lines, with one whole object on each line.';

/** Whether the input starts as JSON Lines do. JSON of another shape is refused. */
export async function isJsonLines(reader: Reader, separator: string | undefined): Promise<boolean> {
  // A table's first field may hold JSON.
  if (separator) return false;
  const startOf = () => reader.latin1.replace(leadingRemarks, '');
  // An array may be one endless line, so this cannot wait for a whole one.
  while (reader.length < 65_536 && !/^(?:[^#`/[{]|[[{]\s*\S\S)/.test(startOf()) && (await reader.more()));
  const start = startOf();
  if (/^\[\s*(?:[{"]|\d[^\]]|$)/.test(start)) {
    throw new InputError(`The input is a JSON array. ${oneObjectALine} A list of IDs has one ID on each line.`);
  }
  if (/^\{[ \t]*(?:[\r\n]|$)/.test(start))
    throw new InputError(`The input is JSON that spans several lines. ${oneObjectALine}`);
  return /^\{\s*["}]/.test(start);
}

/** The object is overwritten by the next line's. */
type Visit = (object: JsonObject, line: number) => void;
/** Is told of a line that is no object, and of what a visit throws. Without one, that ends the reading. */
type Refuse = (line: number, problem: unknown) => void;

/** Visits a batch of lines, and then yields the offset at which the batch starts. It ends at the reader's `start`. */
export async function* readJsonLines(reader: Reader, visit: Visit, refuse?: Refuse): AsyncGenerator<number> {
  const object = new JsonObject(reader);
  for (;;) {
    const { start } = reader;
    visitLines(object, visit, refuse);
    if (reader.start > start) yield start;
    else if (reader.length > longestRow) {
      throw atLine(reader.line, `This line is longer than ${longestRow} bytes, so reading stopped. ${oneObjectALine}`);
    } else if (!(await reader.more())) return;
  }
}

/** Visits the whole lines at the window's start, and drops them. */
function visitLines(object: JsonObject, visit: Visit, refuse?: Refuse): void {
  const { reader } = object;
  const { bytes, end, ended } = reader;
  let { start, line } = reader;
  for (const lastLine = line + mostRows; start < end && line < lastLine; line++) {
    const afterObject = bytes[start] === 0x7b ? object.scan(start) : -1;
    let stop = Math.max(start, afterObject);
    while (bytes[stop] !== 0x0a && bytes[stop] !== 0x0d) stop++;
    const next = stop + (bytes[stop] === 0x0d && bytes[stop + 1] === 0x0a ? 2 : 1);
    // The line feed at `end` is the reader's own.
    if ((next > end && !ended) || stop - start > longestRow) break;
    try {
      if (stop === afterObject || scanPadded(object, start, stop)) visit(object, line);
    } catch (error) {
      if (!refuse) throw atLine(line, error);
      refuse(line, error);
    }
    start = Math.min(next, end);
  }
  reader.drop(start, line);
}

/** Scans an object with white space around it, or the byte-order mark of a file that was appended. False for none. */
function scanPadded(object: JsonObject, start: number, end: number): boolean {
  const { reader } = object;
  const text = reader.textOf(start, end);
  if (blank.test(text)) return false;
  const brace = start + reader.bytes.subarray(start, end).indexOf(0x7b);
  const after = brace < start ? -1 : object.scan(brace);
  if (after >= 0 && blank.test(reader.textOf(start, brace) + reader.textOf(after, end))) return true;
  let parsed: unknown;
  try {
    parsed = JSON.parse(text.replace(/NaN|-?Infinity/g, 'null').trim());
  } catch (error) {
    throw new InputError(`This line is not JSON: ${messageOf(error)}. ${oneObjectALine} For a table, add --separator.`);
  }
  const problem = /^\s*\{/.test(text)
    ? `nests more than ${deepestNesting} levels`
    : `is ${show(parsed)}, not an object`;
  throw new InputError(`This line ${problem}. ${oneObjectALine}`);
}

/** Where a column is in a line, or would be. */
export interface KeyPlace {
  parent: JsonObject;
  /** The part of the column's name that is left for the parent's key. */
  name: string;
  /** -1 if the parent has no such key. */
  member: number;
}

/** A name with dots is a path, as far as its objects exist. At each level, a key of the whole name wins. */
export function placeOf(parent: JsonObject, name: string): KeyPlace {
  const member = parent.memberNamed(name);
  for (let dot = member < 0 ? name.indexOf('.') : -1; dot >= 0; dot = name.indexOf('.', dot + 1)) {
    const inner = parent.objectAt(parent.memberNamed(name.slice(0, dot)));
    if (inner) return placeOf(inner, name.slice(dot + 1));
  }
  return { parent, name, member };
}

export function noSuchKey({ parent, name }: KeyPlace, column: string): InputError {
  const keys = Array.from({ length: Math.min(12, parent.count) }, (_, member) => show(parent.key(member)));
  const whose = name === column ? 'Its top-level keys' : `The keys in ${show(column.slice(0, -name.length - 1))}`;
  return new InputError(`This line has no key ${show(column)}. ${whose}: ${keys.join(', ') || 'none'}.`);
}

/** A string, a number with all its digits, or null. */
export function textAt({ parent, member }: Omit<KeyPlace, 'name'>): string | null {
  const written = parent.reader.textOf(parent.valueStart(member), parent.valueEnd(member));
  if (written[0] === '"') return stringOf(written);
  if (/^-?\d/.test(written)) return Number.isSafeInteger(Number(written)) ? String(Number(written)) : written;
  if (/^(?:null|NaN|-?Infinity)/.test(written)) return null;
  const inner = parent.objectAt(member);
  const wrapper = inner && typeWrappers.find((type) => inner.memberNamed(type) >= 0);
  if (!wrapper) throw new InputError(`${show(parent.key(member))} is ${show(written)}, not a string or a number.`);
  const text = textAt({ parent: inner, member: inner.memberNamed(wrapper) });
  // A date as a number counts milliseconds, however small it is.
  return wrapper === '$date' && /^-?\d+$/.test(text ?? '') ? (new Date(Number(text)).toJSON() ?? text) : text;
}
