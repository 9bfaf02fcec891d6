// Finds a table's separator from its first lines.
import { show } from '../../checks.js';
import { blankRow } from './scanner.js';

export const sampleRows = 40;
/** How many the search for those rows passes over. */
const mostBlankRows = 65_536;
// Where two fit equally well, the earlier is the separator: commas are the likeliest to be part of the data.
const separators = ['\x01', '\t', ';', '|', ','];
const anySeparator = `[${separators.join('')}\\n]`;
// Starts at a field's start under any separator, and may be cut short.
const quotedField = new RegExp(`(?<=^|${anySeparator} ?)"[^"]*(?:"(?=")"[^"]*)*(?:"|$)`, 'g');
// No text with one character for each byte has it.
const field = '\u0100';
const misquoted = new RegExp(`${field} *(?! |\\r|${anySeparator})`);
// R's write.table: quoted names with spaces between them, or one name and then a row that starts with its own.
const spacedNames = /^"[^"\n]*"(?:(?: "[^"\n]*")+\r?\n|\r?\n"[^"\n]*" +[^\s,;|])/;

const filledRows = (lines: string) => lines.split('\n').filter((row) => !blankRow.test(row));
/** The lines with nothing in quotes, which can be had before the separator is known. */
const outlineOf = (lines: string) => lines.replace(quotedField, field);
const wholeLines = (text: string) => text.slice(0, text.lastIndexOf('\n') + 1);

export function hasEnoughRows(lines: string): boolean {
  const outline = wholeLines(outlineOf(lines));
  return filledRows(outline).length >= sampleRows || outline.split('\n').length > mostBlankRows;
}

/**
 * The separator that gives the longest run of rows of one width. `extension` is that of the file's name, and
 * `startsAtHeader` says that the first line is no title.
 */
export function findSeparator(lines: string, extension: string, startsAtHeader: boolean, doubts: string[]): string {
  if (spacedNames.test(lines)) return ' ';
  const outline = outlineOf(lines);
  const sampleOf = (text: string) => filledRows(wholeLines(text)).slice(0, sampleRows);
  const samples = [sampleOf(outline)];
  // The quotes may be Spark's, or plain text, which is what they are if every line has the same tabs.
  if (misquoted.test(outline)) samples.push(sampleOf(outlineOf(lines.replace(/\\["\\]/g, ''))));
  const plain = sampleOf(lines);
  const fillsEveryLine = (separator: string) =>
    (samples[0][0] ?? separator).includes(separator) && longestRun(plain, separator) === plain.length;
  if (samples.length > 1 || ['\x01', '\t', '|'].some(fillsEveryLine)) samples.push(plain);
  const [first = ''] = samples.find((rows) => rows.length > 0) ?? [];
  const inHeader = separators.filter((separator) => first.includes(separator));
  const candidates = startsAtHeader && inHeader.length > 0 ? inHeader : startsAtHeader ? [] : separators;
  const runs = candidates.map((separator) => Math.max(...samples.map((rows) => longestRun(rows, separator))));
  const tied = candidates.filter((_, index) => runs[index] === Math.max(...runs));
  const isLone = tied.length === 0 || (Math.max(...runs) === 0 && !startsAtHeader);
  if (isLone) {
    const usual = extension === 'tsv' ? '\t' : ',';
    const other = inHeader.find((separator) => separator !== usual);
    if (other && !inHeader.includes(usual)) {
      doubts.push(
        `The rows were read as one column: the first has ${show(other)}, but not as often as the next. Choose with --separator.`,
      );
    }
    return usual;
  }

  const best = extension === 'csv' && tied.includes(',') && commaBeats(tied[0], first) ? ',' : tied[0];
  const rival = tied.find((separator) => separator !== best);
  if (rival) {
    doubts.push(
      `Both ${show(best)} and ${show(rival)} fit as the separator, and ${show(best)} was taken. Choose one with --separator.`,
    );
  }
  return best;
}

function longestRun(rows: string[], separator: string): number {
  const widths = rows.map((row) => row.split(separator).length);
  let run = 0;
  let longest = 0;
  widths.forEach((width, index) => {
    run = width === 1 ? 0 : width === widths[index - 1] ? run + 1 : 1;
    longest = Math.max(longest, run);
  });
  return longest > 1 || widths.length <= 2 ? longest : 0;
}

/** Much of Europe saves a .csv with semicolons, and its commas are then in numbers. */
function commaBeats(separator: string, firstRow: string): boolean {
  if (separator !== ';') return separator === '|';
  return !/\d,\d|, /.test(firstRow) && firstRow.split(',').length > firstRow.split(';').length;
}
