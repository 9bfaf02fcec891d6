// Reads JSON Lines: one object on each line.
import { show } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { InputError } from '../io/input.js';
import { longestRow, type Reader, readable } from './reader.js';
import { type Rows, readLines } from './scanner.js';

export type JsonObject = Record<string, unknown>;

const blankLine = /^(?:\s|\cZ)*$/;
// Comments and Markdown's fence are no JSON, but must not make what follows pass for CSV.
const leadingRemarks = /^\s*(?:(?:#|\/\/|```).*[\r\n]\s*){0,100}/;
const string = /"[^"\\]*(?:\\.[^"\\]*)*"/.source;
const token = new RegExp(`${string}|[{}[\\]:,]|[^\\s{}[\\]:,"]+`, 'g');
// Python's json.dumps writes these for numbers that JSON lacks.
const stringOrNotANumber = new RegExp(`(${string})|NaN|-?Infinity`, 'g');
// mongoexport wraps a value in an object that names its type.
const typeWrappers = ['$date', '$numberLong', '$numberInt', '$numberDouble', '$numberDecimal'];
const oneObjectALine = 'Give JSON Lines, with one whole object on each line.';

/** Whether the input starts as JSON Lines do. It refuses JSON of another shape. */
export async function isJsonLines(reader: Reader): Promise<boolean> {
  const startOf = () => reader.text.replace(leadingRemarks, '');
  // An array may be one endless line, so this cannot wait for a whole one.
  await reader.peek(() => reader.length > 65_536 || /^(?:[^#`/[{]|[[{]\s*\S\S)/.test(startOf()));
  const start = startOf();
  if (/^\[\s*\{/.test(start)) throw new InputError(`The input is a JSON array of objects. ${oneObjectALine}`);
  if (/^\[\s*(?:"|\d[^\]]|$)/.test(start)) {
    throw new InputError("The input is a JSON array. For a list of decimal IDs, pipe it through grep -oE '[0-9]+'.");
  }
  if (/^\{\s*$/.test(start.split(/[\r\n]/, 1)[0])) {
    throw new InputError(`The input is JSON that spans several lines. ${oneObjectALine}`);
  }
  return /^\{\s*["}]/.test(start);
}

export function readJsonLines(reader: Reader): AsyncGenerator<Rows> {
  return readLines(reader, longestRow, oneObjectALine);
}

export function isBlankLine(source: string): boolean {
  return source[0] !== '{' && blankLine.test(source);
}

export function objectOf(source: string): JsonObject {
  const strict = /NaN|Infinity/.test(source) ? source.replace(stringOrNotANumber, (_, kept) => kept ?? 'null') : source;
  let parsed: unknown;
  try {
    // Trimming takes away the byte-order mark of a file that was appended.
    parsed = JSON.parse(strict.trim());
  } catch (error) {
    throw new InputError(`This line is not JSON: ${messageOf(error)}. ${oneObjectALine} For a table, add --separator.`);
  }
  if (isObject(parsed)) return parsed;
  throw new InputError(`This line is ${show(parsed)}, not an object. ${oneObjectALine}`);
}

function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The object's spelling of a key: the exact one, or else one in another letter case. */
function keyOf(object: JsonObject, name: string): string | undefined {
  if (Object.hasOwn(object, name)) return name;
  for (const key in object) if (key.length === name.length && key.toLowerCase() === name.toLowerCase()) return key;
  return undefined;
}

/** Where a column is in a line, or would be. */
export interface Place {
  /** The keys that lead to `parent`. */
  path: string[];
  parent: JsonObject;
  key: string;
  exists: boolean;
}

/** A name with dots is a path, as far as its objects exist. At each level, a key of the whole name wins. */
export function placeOf(parent: JsonObject, name: string, path: string[] = []): Place {
  const key = keyOf(parent, name);
  if (key !== undefined) return { path, parent, key, exists: true };
  for (let dot = name.indexOf('.'); dot >= 0; dot = name.indexOf('.', dot + 1)) {
    const step = keyOf(parent, name.slice(0, dot));
    if (step === undefined) continue;
    const inner = parent[step];
    if (isObject(inner)) return placeOf(inner, name.slice(dot + 1), [...path, step]);
  }
  return { path, parent, key: name, exists: false };
}

export function noSuchKey({ path, parent }: Place, name: string): InputError {
  const keys = Object.keys(parent).slice(0, 12).map(show).join(', ') || 'none';
  const whose = path.length > 0 ? `The keys in ${show(path.join('.'))}` : 'Its top-level keys';
  return new InputError(`This line has no key ${show(name)}. ${whose}: ${keys}.`);
}

/** A string, a number exactly as it was written, or null. */
export function textAt(source: string, { path, parent, key }: Place): string | null {
  const value = parent[key];
  if (typeof value === 'string' || value === null) return value;
  if (typeof value === 'number') {
    // Parsing rounds a large number.
    return Number.isSafeInteger(value) ? String(value) : source.slice(...spanOf(source, [...path, key]));
  }
  const wrapper = isObject(value) && typeWrappers.find((type) => Object.hasOwn(value, type));
  if (!wrapper) throw new InputError(`${show(key)} is ${show(value)}, not a string or a number.`);
  const text = textAt(source, { path: [...path, key], parent: value, key: wrapper, exists: true });
  // A date as a number counts milliseconds, however small it is.
  return wrapper === '$date' && /^-?\d+$/.test(text ?? '') ? (new Date(Number(text)).toJSON() ?? text) : text;
}

/**
 * Where the value at a path starts in a line that has been parsed, and where its first token ends. Of two equal keys
 * the last counts, as in parsing. The line may have one character for each byte.
 */
export function spanOf(source: string, path: string[]): [start: number, end: number] {
  const keys: (string | undefined)[] = [];
  const isWanted = (written: string | undefined, depth: number) =>
    written !== undefined && [written, readable(written)].some((key) => JSON.parse(key) === path[depth]);
  let span: [number, number] = [source.indexOf('{'), source.indexOf('{') + 1];
  let previous = '';
  for (const { 0: text, index } of path.length > 0 ? source.matchAll(token) : []) {
    if (previous === ':' && keys.length === path.length && keys.every(isWanted)) span = [index, index + text.length];
    if (text === '{' || text === '[') keys.push(undefined);
    else if (text === '}' || text === ']') keys.pop();
    else if (text === ':') keys[keys.length - 1] = previous;
    previous = text;
  }
  return span;
}
