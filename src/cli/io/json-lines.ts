// Reads JSON Lines: one object on each line.
import { show } from '../../checks.js';
import { messageOf } from '../../errors.js';
import type { Rows } from './csv.js';
import { InputError } from './input.js';
import { longestRow, type TextReader } from './text.js';

export interface JsonLine {
  /** The line's offset in its text. */
  start: number;
  line: number;
  source: string;
}

export type JsonObject = Record<string, unknown>;

const blankLine = /^(?:\s|\cZ)*$/;
// Comments and Markdown's fence are no JSON, but must not make what follows pass for CSV.
const leadingRemarks = /^\s*(?:(?:#|\/\/|```).*[\r\n]\s*){0,100}/;
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;
const oneObjectALine = 'Give JSON Lines, with one whole object on each line.';

/** Whether the input starts as JSON Lines do. It refuses JSON of another shape. */
export async function isJsonLines(reader: TextReader): Promise<boolean> {
  const startOf = () => reader.text.replace(leadingRemarks, '');
  // An array may be one endless line, so this cannot wait for a whole one.
  await reader.peek(() => reader.text.length > 65_536 || /^(?:[^#`/[{]|[[{]\s*\S\S)/.test(startOf()));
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

/** The rest of the input's lines that are not blank, a batch for each chunk. */
export async function* readJsonLines(reader: TextReader): AsyncGenerator<Rows<JsonLine>> {
  do {
    const text = reader.terminated;
    const rows: JsonLine[] = [];
    let { line } = reader;
    let start = 0;
    for (let end = text.indexOf('\n'); end >= 0; start = end + 1, end = text.indexOf('\n', start), line++) {
      const source = reader.readable(text.slice(start, end));
      if (source[0] === '{' || !blankLine.test(source)) rows.push({ start, line, source });
    }
    yield { text: reader.drop(start, line), rows };
    reader.limitLine(longestRow, oneObjectALine);
  } while (await reader.more());
}

export function objectOf(source: string): JsonObject {
  let parsed: unknown;
  try {
    // Trimming takes away the byte-order mark of a file that was appended.
    parsed = JSON.parse(source.trim());
  } catch (error) {
    throw new InputError(`This line is not JSON: ${messageOf(error)}. ${oneObjectALine}`);
  }
  if (typeof parsed === 'object' && parsed !== null && !Array.isArray(parsed)) return parsed as JsonObject;
  throw new InputError(`This line is ${show(parsed)}, not an object. ${oneObjectALine}`);
}

/** The object's spelling of a key: the exact one, or else one in another letter case. */
export function keyOf(object: JsonObject, name: string): string | undefined {
  if (Object.hasOwn(object, name)) return name;
  const lower = name.toLowerCase();
  return Object.keys(object).find((key) => key.toLowerCase() === lower);
}

/** A top-level key's string, or its number exactly as it was written. */
export function textAt(source: string, object: JsonObject, name: string): string {
  const key = keyOf(object, name);
  if (key === undefined) {
    const keys = Object.keys(object).slice(0, 12).map(show).join(', ') || 'none';
    throw new InputError(`This line has no key ${show(name)}. Its top-level keys: ${keys}.`);
  }
  const value = object[key];
  if (typeof value === 'string') return value;
  if (typeof value !== 'number') throw new InputError(`${show(key)} is ${show(value)}, not a string or a number.`);
  // Parsing has rounded a large number, so the line is parsed again with its numbers in quotes.
  return objectOf(source.replace(stringOrNumber, (token, number) => (number ? `"${number}"` : token)))[key] as string;
}
