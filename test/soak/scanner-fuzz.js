// Holds the scanners of stamp, verify and decode against a CSV library and `JSON.parse`, on random bytes in random chunks.
import { deepStrictEqual } from 'node:assert';
import Papa from 'papaparse';
import { readJsonLines } from '../../dist/files/reading/json-lines.js';
import { Reader } from '../../dist/files/reading/reader.js';
import { rowsOf } from '../../dist/files/reading/table.js';
import { seeded } from '../support/random.js';

const pieces = ['a', 'bc', '7', 'é', ' ', ',', ';', '\t', '|', '\x01', '"', '""', '\\', '\n', '\r\n', '\r'];

function randomText(random, { separator, quotes }) {
  const noise = (most) => Array.from({ length: random.between(0, most) }, () => random.pick(pieces)).join('');
  const escaped = (text) => (quotes === 'backslash' ? text.replace(/["\\]/g, '\\$&') : text.replaceAll('"', '""'));
  const field = () => (random.chance(0.5) ? `"${escaped(noise(6))}"` : noise(4).replace(/["\r\n]/g, ''));
  const row = () => Array.from({ length: random.between(1, 4) }, field).join(separator);
  // Mostly sound rows, since a reading ends at the first bad one.
  const line = () => (random.chance(0.05) ? noise(8) : row()) + random.pick(['\n', '\r\n', '\r']);
  return `first\n${Array.from({ length: random.between(0, 25) }, line).join('')}${random.pick(['', row(), noise(4)])}`;
}

/** The library knows one line end, and takes the second half of \\ for an escape. So it gets neither. */
const simplified = (text, quotes) =>
  (quotes === 'backslash' ? text.replaceAll('\\\\', '__') : text).replace(/\r\n?/g, '\n');

function parsed(text, { separator, quotes }) {
  const quoting = { double: {}, backslash: { escapeChar: '\\' }, none: { fastMode: true } }[quotes];
  return Papa.parse(text, { delimiter: separator, newline: '\n', fastMode: false, ...quoting });
}

function byLibrary(text, dialect) {
  const whole = simplified(text, dialect.quotes).replace(/\n?$/, '\n');
  const { data, errors } = parsed(whole, dialect);
  let line = 1;
  const rows = data.slice(0, errors[0]?.row ?? -1).map((fields) => {
    const row = { line, fields };
    line += fields.join('').split('\n').length;
    return row;
  });
  return { rows, isBroken: errors.length > 0 };
}

async function readerOf(text, random) {
  const bytes = Buffer.from(text);
  const longestChunk = random.pick([1, 3, 20, 1000]);
  async function* read() {
    for (let at = 0, size = 0; at < bytes.length; at += size) {
      size = random.between(1, longestChunk);
      yield bytes.subarray(at, at + size);
    }
  }
  const reader = new Reader({ name: '', read });
  await reader.open();
  return reader;
}

async function byScanner(text, dialect, random) {
  const unquoted = (field) =>
    field[0] === '"' && dialect.quotes !== 'none' ? parsed(`${field}\n`, dialect).data[0][0] : field;
  const reader = await readerOf(`\ufeff${text}`, random);
  const found = { rows: [], isBroken: false };
  let covered = '';
  try {
    for await (const rows of rowsOf(reader, { dialect })) {
      for (let row = 0; row < rows.count; row++) {
        const fields = Array.from({ length: rows.width(row) }, (_, index) =>
          unquoted(simplified(rows.written(row, index), dialect.quotes)),
        );
        found.rows.push({ line: rows.line(row), fields });
        covered += reader.textOf(rows.start(row), rows.start(row + 1));
      }
    }
    deepStrictEqual(covered, text, 'The rows do not add up to the text.');
  } catch (error) {
    if (!/A quoted field/.test(error.message)) throw error;
    found.isBroken = true;
  }
  return found;
}

/** Tries `count` texts, from the seed `firstSeed` on. It throws at the first difference, and else gives its figures. */
export async function fuzzScanner(firstSeed, count) {
  const figures = { texts: count, rows: 0, broken: 0 };
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const random = seeded(seed);
    const separator = random.pick([',', ';', '\t', '|', '\x01']);
    const dialect = { separator, quotes: random.pick(['double', 'double', 'backslash', 'none']) };
    const text = randomText(random, dialect);
    const expected = byLibrary(text, dialect);
    try {
      deepStrictEqual(await byScanner(text, dialect, random), expected);
    } catch (error) {
      throw new Error(`The scanner fails on seed ${seed}, ${JSON.stringify({ ...dialect, text })}: ${error.message}`);
    }
    figures.rows += expected.rows.length;
    figures.broken += Number(expected.isBroken);
  }
  return figures;
}

const jsonKeys = ['id', 'ID', 'Id', 'i', 'idx', '\\u0069d', 'i\\u0044', 'é', '\\u00e9', 'É', '', 'a\\"b', 'a\\\\'];
const inStrings = [
  'a',
  'four',
  ' ',
  '!',
  '#',
  ']',
  'é',
  '日',
  '\x7f',
  '{',
  ',',
  ':',
  '\\"',
  '\\\\',
  '\\/',
  '\\n',
  '\\u00e9',
  '\\uD83D',
];
const scalars = [
  '0',
  '-0',
  '7',
  '-12',
  '1.50',
  '1e5',
  '2E-3',
  '0.1e+10',
  '1050118621198921729',
  'true',
  'false',
  'null',
  'NaN',
  'Infinity',
  '-Infinity',
];
const damage = [...'"\\{}[]:,.+-eE0 9tunGg/\'\t\x00\x1f\x0b', '', '', '\\u12', 'null', '""', 'é'];

function randomJsonLine(random) {
  const some = (most, make) => Array.from({ length: random.between(0, most) }, make);
  const spaced = (text) => (random.chance(0.1) ? `${random.pick([' ', '\t', '  '])}${text} ` : text);
  const object = (depth) =>
    `{${spaced(some(4, () => `${spaced(`"${random.pick(jsonKeys)}"`)}:${value(depth)}`).join())}}`;
  function value(depth) {
    const kind = random.between(1, depth < 3 ? 6 : 4);
    if (kind <= 2) return spaced(`"${some(6, () => random.pick(inStrings)).join('')}"`);
    if (kind <= 4) return spaced(random.pick(scalars));
    return spaced(kind === 5 ? object(depth + 1) : `[${spaced(some(3, () => value(depth + 1)).join())}]`);
  }
  let line = random.chance(0.05) ? random.pick(['', value(0)]) : spaced(object(0));
  while (random.chance(0.35)) {
    const at = random.between(0, line.length);
    line = line.slice(0, at) + random.pick(damage) + line.slice(at + random.between(0, 1));
  }
  return line;
}

/** Python's words are taken for null. */
const parseJson = (text) =>
  JSON.parse(text.replace(/("(?:[^"\\]|\\.)*")|NaN|-?Infinity/g, (_, kept) => kept ?? 'null'));
const wantedKeys = ['id', 'é', 'a"b'];

/** Which of the wanted keys are there: with their values where they are exact, since the order of the others is lost. */
const findings = (has, valueOfExact) => wantedKeys.map((name) => [has(name), valueOfExact(name)]);

function byJsonParse(text) {
  try {
    const object = parseJson(text.trim());
    if (object?.constructor !== Object) return 'refused';
    const has = (name) => Object.keys(object).some((key) => key.toLowerCase() === name);
    return { object, found: findings(has, (name) => object[name]) };
  } catch {
    return 'refused';
  }
}

function byJsonScanner(object) {
  const valueAt = (member) => parseJson(object.reader.textOf(object.valueStart(member), object.valueEnd(member)));
  const members = Array.from({ length: object.count }, (_, member) => [object.key(member), valueAt(member)]);
  function valueOfExact(name) {
    const member = object.memberNamed(name);
    return member >= 0 && object.key(member) === name ? valueAt(member) : undefined;
  }
  return {
    object: Object.fromEntries(members),
    found: findings((name) => object.memberNamed(name) >= 0, valueOfExact),
  };
}

/** As `fuzzScanner`, for JSON Lines. */
export async function fuzzJsonScanner(firstSeed, count) {
  const figures = { texts: count, objects: 0, refused: 0 };
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const random = seeded(seed);
    const lines = ['{}', ...Array.from({ length: random.between(0, 20) }, () => randomJsonLine(random))];
    const lineEnd = random.pick(['\n', '\r\n', '\r']);
    const text = lines.join(lineEnd) + random.pick([lineEnd, '']);
    const expected = lines.flatMap((line, index) => (line.trim() === '' ? [] : [[index + 1, byJsonParse(line)]]));
    const reader = await readerOf(`\ufeff${text}`, random);
    const found = [];
    const visit = (object, line) => found.push([line, byJsonScanner(object)]);
    // Any other error is the parser's, on a value that the scanner let through.
    const refuse = (line, error) => found.push([line, error.code === 'ERR_INVALID_INPUT' ? 'refused' : error]);
    let covered = '';
    for await (const start of readJsonLines(reader, visit, refuse)) covered += reader.textOf(start, reader.start);
    try {
      deepStrictEqual([found, covered], [expected, text]);
    } catch (error) {
      throw new Error(`The JSON scanner fails on seed ${seed}, ${JSON.stringify(text)}: ${error.message}`);
    }
    for (const [, result] of expected) figures[result === 'refused' ? 'refused' : 'objects']++;
  }
  return figures;
}
