// Holds the scanner of stamp, verify and decode against the CSV library, on random bytes in random chunks.
import { deepStrictEqual } from 'node:assert';
import Papa from 'papaparse';
import { Reader } from '../../dist/files/reading/reader.js';
import { Rows, readRows } from '../../dist/files/reading/scanner.js';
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

async function byScanner(text, dialect, random) {
  const bytes = Buffer.from(text);
  const longestChunk = random.pick([1, 3, 20, 1000]);
  async function* chunks() {
    for (let at = 0, size = 0; at < bytes.length; at += size) {
      size = random.between(1, longestChunk);
      yield bytes.subarray(at, at + size);
    }
  }
  const unquoted = (field) =>
    field[0] === '"' && dialect.quotes !== 'none' ? parsed(`${field}\n`, dialect).data[0][0] : field;
  const reader = new Reader(chunks());
  const scanned = new Rows(reader, dialect);
  const found = { rows: [], isBroken: false };
  const broken = new Error('broken');
  let covered = '';
  try {
    for await (const rows of readRows(
      reader,
      () => scanned.scan(),
      () => broken,
    )) {
      for (let row = 0; row < rows.count; row++) {
        const fields = Array.from({ length: rows.width(row) }, (_, index) =>
          unquoted(simplified(rows.textOf(rows.fieldStart(row, index), rows.fieldEnd(row, index)), dialect.quotes)),
        );
        found.rows.push({ line: rows.line(row), fields });
        covered += rows.textOf(rows.start(row), rows.start(row + 1));
      }
    }
    deepStrictEqual(covered, text, 'The rows do not add up to the text.');
  } catch (error) {
    if (error !== broken) throw error;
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
