// Splits CSV into rows that know where they lie in the text.
import Papa from 'papaparse';
import { atLine } from './input.js';
import { longestRow, type TextReader } from './text.js';

export interface CsvRow {
  /** The row's offset in its text. */
  start: number;
  line: number;
  fields: string[];
}

/** Rows, and the text that holds them with the blank rows between them. */
export interface Rows<Row> {
  text: string;
  rows: Row[];
}

// Where two fit equally well, the earlier is the separator: commas are the likeliest to be part of the data.
const separators = ['\t', ';', '|', ','];
export const sampleRows = 40;
/** How many the search for those rows passes over. */
const mostBlankRows = 65_536;
// Starts at a field's start under any separator, and may be cut short.
const quotedField = /(?<=^|[\t;|,\n])"[^"]*(?:"(?=")"[^"]*)*(?:"|$)/g;
const blankRow = /^(?:[\s;|,]|\cZ)*$/;
const quoteAdvice = 'Close the quote, and write a quote inside a field as "".';

/** The first rows as lines with nothing in quotes, which can be had before the separator is known. */
export function outlineOf(lines: string): { outline: string[]; isEnough: boolean } {
  const rows = lines.replace(quotedField, 'q').split('\n').slice(0, -1);
  const outline = rows.filter((row) => !blankRow.test(row)).slice(0, sampleRows);
  return { outline, isEnough: outline.length === sampleRows || rows.length - outline.length > mostBlankRows };
}

/** The separator that gives the longest run of rows of one width. With none, the table has one column. */
export function separatorOf(outline: string[]): string {
  let best = { separator: ',', run: 0 };
  for (const separator of separators) {
    const widths = outline.map((row) => row.split(separator).length);
    let run = 0;
    let longest = 0;
    widths.forEach((width, index) => {
      run = width === 1 ? 0 : width === widths[index - 1] ? run + 1 : 1;
      longest = Math.max(longest, run);
    });
    const believable = longest > 1 || widths.length <= 2;
    if (believable && longest > best.run) best = { separator, run: longest };
  }
  return best.separator;
}

/** Parses the whole rows at the start of `text`, and stops before one whose quotes are wrong. */
export function parseRows(text: string, separator: string, firstLine: number) {
  // Unlike `Papa.parse`, this leaves an unfinished last row alone.
  const parser = new Papa.Parser({ delimiter: separator, newline: '\n', fastMode: false });
  // The quotes of an unfinished line may yet turn out right.
  const wholeLines = text.slice(0, text.lastIndexOf('\n') + 1);
  const { data, errors, meta }: Papa.ParseResult<string[]> = parser.parse(wholeLines, 0, true);
  const sound = errors[0]?.row ?? data.length;
  const spansLines = countLines(text, meta.cursor) > data.length;
  const rows: CsvRow[] = [];
  let start = 0;
  let line = firstLine;
  for (let index = 0; index < sound; index++) {
    const fields = data[index];
    const lines = spansLines ? 1 + lineBreaksIn(fields) : 1;
    let end = start;
    for (let count = 0; count < lines; count++) end = text.indexOf('\n', end) + 1;
    if (!isBlank(text, start, end)) rows.push({ start, line, fields });
    start = end;
    line += lines;
  }
  // The parser's closures can outlive it, and would keep every field from dying young.
  data.length = 0;
  return { rows, end: start, nextLine: line, misquoted: errors.length > 0 };
}

export function lineBreaksIn(fields: string[]): number {
  let count = 0;
  for (const field of fields) count += countLines(field, field.length);
  return count;
}

function isBlank(text: string, start: number, end: number): boolean {
  const first = text.charCodeAt(start);
  const isLetterOrDigit = (first >= 0x30 && first <= 0x39) || (first >= 0x41 && first <= 0x7a);
  return !isLetterOrDigit && first !== 0x22 && blankRow.test(text.slice(start, end));
}

function countLines(text: string, end: number): number {
  let lines = 0;
  for (let at = text.indexOf('\n'); at >= 0 && at < end; at = text.indexOf('\n', at + 1)) lines++;
  return lines;
}

/** The rest of the input, a batch for each chunk. A row's last field may end in a carriage return. */
export async function* readRows(reader: TextReader, separator: string): AsyncGenerator<Rows<CsvRow>> {
  do {
    const { rows, end, nextLine, misquoted } = parseRows(reader.terminated, separator, reader.line);
    yield { text: reader.drop(end, nextLine), rows };
    refuseBrokenRow(reader, reader.text, reader.line, misquoted);
  } while (await reader.more());
}

/** `rest` is the text after the last whole row. */
export function refuseBrokenRow(reader: TextReader, rest: string, line: number, misquoted: boolean): void {
  if (misquoted) throw atLine(line, `A quoted field of this row goes on after a closing quote. ${quoteAdvice}`);
  if (reader.ended && rest !== '') throw atLine(line, `A quoted field of this row is never closed. ${quoteAdvice}`);
  if (rest.length <= longestRow) return;
  const advice = rest.includes('"') ? `A quote may be unclosed. ${quoteAdvice}` : 'Give text with one row a line.';
  throw atLine(line, `This row is longer than ${longestRow} characters, so reading stopped. ${advice}`);
}
