// Cells as spreadsheets, shells and database clients save them.

/** The column that `stamp` adds, and that the other commands read, unless --column names another. */
export const defaultColumn = 'id';

// White space (a byte-order mark included), zero-width characters, the borders of empty columns and DOS's end mark.
const paddingCharacter = /[\s\u200b-\u200f\u2060,;|]|\cZ/;
// Spreadsheets keep digits as text with ="…" or a leading apostrophe.
const quoted = /^(?:=?"(.*)"|'(.*)'|“(.*)”|'(.*))$/;
// The rules of a drawn table, psql's row count and Excel's separator hint.
const decoration = /^(?:[-+=][-+= ]+|\(\d+ rows?\)|sep=.?)$/;
// A word with few digits: a damaged ID must be reported, even on the first line. Letters of an encoding that is not
// told apart may decode as symbols.
const columnName = /^[\p{L}_#\P{ASCII}](?:\D*\d){0,4}\D*$/u;
// How databases, R and pandas write that there is no value.
const noValue = /^(?:|\\N|null|nan|nat|none|nil|undefined|n\/?a|<na>)$/i;
const spreadsheetError = /^(?:#[A-Z/0]+[!?]?|#{2,})$/i;
const idColumnName = /(?:\b|_)(?:ids?|IDS?|key|KEY)(?:\b|_)|(?:Id|ID|Key)s?\b/;

/** A line or an argument without its padding and quotes. */
export function cellOf(line: string): string {
  if (isAlphanumeric(line.charCodeAt(0)) && isAlphanumeric(line.charCodeAt(line.length - 1))) return line;
  let cell = trim(line);
  // CSV quotes a formula's quotes again.
  if (/^"=""[^"]*"""$/.test(cell)) cell = cell.slice(4, -3);
  const inner = quoted.exec(cell)?.slice(1).join('');
  return inner === undefined ? cell : trim(inner);
}

export function isAlphanumeric(code: number): boolean {
  return (code >= 0x30 && code <= 0x39) || ((code | 0x20) >= 0x61 && (code | 0x20) <= 0x7a);
}

// A regular expression anchored at the end would take quadratic time on a line full of spaces.
function trim(text: string): string {
  let start = 0;
  let end = text.length;
  while (start < end && paddingCharacter.test(text[start])) start++;
  while (start < end && paddingCharacter.test(text[end - 1])) end--;
  return text.slice(start, end);
}

export function holdsNoData(cell: string): boolean {
  return cell === '' || decoration.test(cell);
}

export function couldBeHeader(cell: string): boolean {
  return columnName.test(cell) && !isMissingValue(cell);
}

export function isMissingValue(cell: string): boolean {
  return cell !== '' && (isNull(cell) || spreadsheetError.test(cell));
}

export function isNull(cell: string): boolean {
  return cell.length < 10 && noValue.test(cell);
}

export function namesIdColumn(cell: string): boolean {
  return idColumnName.test(cell);
}

/** Where a name is among others: exactly, or else in any letter case. */
export function indexesOfName(names: string[], wanted: string): number[] {
  const matching = (fold: (name: string) => string) =>
    names.flatMap((name, index) => (fold(name) === fold(wanted.trim()) ? [index] : []));
  const exact = matching((name) => name);
  return exact.length > 0 ? exact : matching((name) => name.normalize().toLowerCase());
}
