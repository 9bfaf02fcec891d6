// Decides once, from a sample, how a table is written. Where two readings fit, it refuses and names the flag.
import { show } from '../../checks.js';
import { extensionOf } from '../io/input.js';
import { InputError } from '../messages.js';
import { indexesOfName } from './cells.js';
import { filledWidthOf, findHeader, type HeaderClues, hasValues } from './header.js';
import type { Reader } from './reader.js';
import { describedRows, type Sample, type SampleRow, sampleOf } from './sample.js';
import { type Dialect, type Quotes, quoteStyles, Rows, wholeLines } from './scanner.js';
import { brokenRow, type Table, twoReadings } from './table.js';

export interface ShapeOptions {
  /** 0 for a file with no header. */
  headerLine?: number;
  separator?: string;
  quotes?: Quotes;
}

/** Reads a sample with a separator, once in each style that could be meant. */
type Sampler = (separator: string, lines: number) => Promise<Sample[]>;

const separators = ['\x01', '\t', ';', '|', ','];
/** A pipe's first rows wait for the sample, so only a file gets the long one, and only if it has quotes that could tell. */
const sampleLines = { short: 100, long: 10_000 };
const longSampleBytes = 512 * 1024;
// R's write.table: quoted names with spaces between them, or one name and then a row that starts with its own.
const spacedNames = /^"[^"\r\n]*"(?:(?: "[^"\r\n]*")+[\r\n]|\r?\n"[^"\n]*" +[^\s,;|])/;

/** Reads ahead, and leaves everything in the reader. */
export async function findShape(reader: Reader, options: ShapeOptions, clues: HeaderClues): Promise<Table> {
  const { headerLine } = options;
  const extension = extensionOf(reader.input.name);
  const isFile = reader.input.size !== undefined;
  const { rows: lines } = await sampleOf(reader, wholeLines, { headerLine, lines: sampleLines.short });
  const text = `${reader.latin1.slice(lines[0]?.start ?? 0, lines.at(-1)?.nextStart ?? 0)}\n`;
  const [top] = text.split(/[\r\n]/, 1);

  const sampler: Sampler = async (separator, lines) => {
    const [, ...fields] = top.split(separator);
    const padded = separator !== ' ' && fields.length > 0 && fields.every((field) => field.startsWith(' '));
    const samples = [];
    for (const quotes of options.quotes ? [options.quotes] : quoteStyles) {
      samples.push(await sampleOf(reader, { separator, quotes, padded }, { headerLine, lines }));
    }
    return samples;
  };
  const found = options.separator ?? (spacedNames.test(text) ? ' ' : undefined);
  const present = separators.filter((separator) => text.includes(separator));
  const fitting = found ? [found] : await fittingSeparators(present, sampler, { ...clues, headerLine });
  const separator = chooseSeparator(fitting, extension, top);

  // A lone column shows no separator, so its file's name has to say that it is CSV.
  const isCsv = expectsQuotes(separator) && (text.includes(separator) || ['csv', ''].includes(extension));
  while (isFile && reader.end < longSampleBytes && (await reader.more()));
  const ahead = reader.bytes.subarray(0, Math.min(reader.end, longSampleBytes));
  const mayTellMore = isFile && ahead.includes(isCsv ? '\\"' : '"');
  const samples = await sampler(separator, mayTellMore ? sampleLines.long : sampleLines.short);
  const { rows, dialect } = options.quotes ? samples[0] : chooseQuotes(samples, isCsv);
  if (rows.length === 0) refuseEmpty(reader, dialect);
  const sample = rows.slice(0, describedRows);
  // R quotes the names of columns and rows. A header below a quoted title would have no numbers.
  const quotesNames = sample.length > 1 && sample.every(({ start }) => reader.bytes[start] === 0x22);
  const isLikeR = separator === ' ' || (quotesNames && hasValues(sample[1]));
  const { header, hasRowNames } = findHeader(sample, { ...clues, headerLine, isLikeR });
  const width = (header ?? sample[0])?.cells.length ?? 1;
  return { dialect, sample, header, hasRowNames, width, least: header ? filledWidthOf(header) : width };
}

/** Programs that separate with commas or semicolons quote. With tabs or bars, as many do not. */
const expectsQuotes = (separator: string) => ',; '.includes(separator);
const isQuoted = ({ dialect }: Sample) => dialect.quotes !== 'none';
const isSound = ({ rows }: Sample) => rows.every(({ fault }) => !fault);
const runOf = ({ run }: Sample) => run;

/** The items with the highest score. Each further score only breaks the ties of those before it. */
function highest<Item>(items: Item[], ...scorers: ((item: Item) => number | boolean)[]): Item[] {
  return scorers.reduce((left, scoreOf) => {
    const scores = left.map((item) => Number(scoreOf(item)));
    return left.filter((_, index) => scores[index] === Math.max(...scores));
  }, items);
}

/** The separators that give the longest run of rows of one width, and then best suit the quotes and the column's name. */
async function fittingSeparators(present: string[], sampler: Sampler, { column, headerLine }: HeaderClues) {
  const samples: Sample[] = [];
  for (const separator of present) {
    const styles = await sampler(separator, sampleLines.short);
    samples.push(...(expectsQuotes(separator) ? highest(styles, isQuoted) : styles));
  }
  const isWide = (row: SampleRow) => row.width > 1;
  const tables = samples.filter(({ rows, run }) =>
    headerLine ? isWide(rows[0]) : rows.some(isWide) && (run > 1 || rows.length <= 2),
  );
  const hasColumn = ({ rows }: Sample) =>
    rows.some(({ cells }) => column && /\D/.test(column.name) && indexesOfName(cells, column.name).length);
  const best = highest(tables, runOf, ({ quotedCells }) => quotedCells, hasColumn);
  return [...new Set(best.map(({ dialect }) => dialect.separator))];
}

/** `top` is the first line. */
function chooseSeparator(fitting: string[], extension: string, top: string): string {
  const usual = extension === 'tsv' ? '\t' : ',';
  if (fitting.length === 0) {
    const other = separators.find((separator) => top.replace(/"[^"]*"?/g, '').includes(separator));
    if (!other || top.includes(usual)) return usual;
    throw new InputError(
      `The first row has ${show(other)}, but not as often as the next. Name the separator with --separator, or give --separator ${show(usual)} for one column.`,
    );
  }
  // No text has Hive's separator. Much of Europe saves a .csv with semicolons, so its name rules out only bars.
  if (fitting.length === 1 || fitting[0] === '\x01' || (fitting[0] === '\t' && extension === 'tsv')) return fitting[0];
  if (fitting[0] === '|' && extension === 'csv') return ',';
  throw new InputError(
    `Both ${fitting.slice(0, 2).map(show).join(' and ')} fit as the separator. Choose one with --separator.`,
  );
}

/** The style that fits the longest run of rows. Where the sample leaves it open, that is a quoted style, made lenient. */
function chooseQuotes(samples: Sample[], isCsv: boolean): Sample {
  const [double, backslash, plain] = samples;
  const [first, second] = double.rows;
  // A first row that spans lines has no header above it to be judged by.
  if (!isCsv && isSound(double) && first?.nextLine > first?.line + 1 && first.width !== second?.width) {
    throw twoReadings(first.line, 'double', 'none');
  }
  const [best, ...rivals] = highest(isCsv ? [double, backslash] : samples, runOf, isSound);
  const lenient = { ...best.dialect, lenient: true };
  const hasStray = best.rows.some(({ fault }) => fault === 'stray quote');
  if (isCsv && hasStray && plain.run > best.run) return { ...plain, dialect: lenient };
  for (const { rows, dialect } of rivals) {
    const differs = (row: SampleRow, at: number) =>
      row.nextStart !== rows[at]?.nextStart || row.width !== rows[at].width;
    const disputed = best.rows.find(differs);
    if (disputed) throw twoReadings(disputed.line, best.dialect.quotes, dialect.quotes);
  }
  return rivals.includes(plain) ? { ...best, dialect: lenient } : best;
}

/** An input may be empty, but a sample may also have ended at a limit. */
function refuseEmpty(reader: Reader, dialect: Dialect): void {
  const rows = new Rows(reader, dialect).scan();
  if (rows.fault) throw brokenRow(rows, reader);
  if (!reader.ended) throw new InputError('There is still no row after 65,536 lines. Remove the blank lines.');
}
