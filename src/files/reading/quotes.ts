// Finds out how a table is quoted, while it is read. Most rows read the same in every style, and the row that tells
// them apart may come anywhere. So all styles stay open until one does.
import { atLine } from '../io/input.js';
import { longestRow, type Reader } from './reader.js';
import { type Dialect, type Quotes, quoteStyles, Rows } from './scanner.js';

/** How far beyond a row in dispute the styles are tried. */
const lookAhead = 65_536;
/** Each dispute costs several scans, so after this many that settle nothing, only a row's end is disputed. */
const mostDraws = 50;

interface Styles {
  /** From --quotes. */
  given: Quotes | undefined;
  expectsQuotes: boolean;
}

export class QuoteFinder {
  readonly #reader: Reader;
  readonly #doubts: string[];
  /** Whether a quoted reading that fits beats an unquoted one. */
  readonly #expectsQuotes: boolean;
  /** One for each style that has fitted so far, the likeliest first. */
  #readings: Rows[];
  #draws = 0;

  constructor(reader: Reader, dialect: Omit<Dialect, 'quotes'>, styles: Styles, doubts: string[]) {
    this.#reader = reader;
    this.#doubts = doubts;
    this.#expectsQuotes = styles.expectsQuotes;
    this.#readings = (styles.given ? [styles.given] : quoteStyles).map(
      (quotes) => new Rows(reader, { ...dialect, quotes }),
    );
  }

  /** The first rows in the likeliest style, to find the header by. It rules out no style. */
  sample(from: number, line: number): Rows {
    const [first, ...others] = this.#readings.map((rows) => rows.scan(from, line));
    // Plain quotes in two rows would join them, and the result could pass for a header, which no scan sees.
    const plain = others.find((rows) => !isQuoted(rows));
    if (plain && !this.#expectsQuotes && first.quotesMatter && isEven(plain) && !isEven(first)) return plain;
    if (!first.fault) return first;
    const mayBeUnquoted = !this.#expectsQuotes || (!first.quotesMatter && first.fault === 'stray quote');
    return others.find((rows) => !rows.fault && (isQuoted(rows) || mayBeUnquoted)) ?? first;
  }

  /** Refuses a row of the sample whose lines would be rows of data if its quotes were plain text. */
  refuseJoined(line: number): void {
    const [first, ...others] = this.#readings;
    const plain = others.find((rows) => !isQuoted(rows));
    if (plain && !this.#expectsQuotes) throw twoReadings(line, first, plain);
  }

  /** The next rows. `fits` says whether a row has the table's width. */
  async scan(fits: (rows: Rows, row: number) => boolean): Promise<Rows> {
    const [first, ...others] = this.#readings;
    first.scan();
    if (!others.some((other) => this.#mayDiffer(first, other))) return first;
    for (const other of others) other.scan();
    let agreed = 0;
    while (others.every((other) => this.#agree(first, other, agreed))) agreed++;
    if (agreed > 0 || (first.count === 0 && !first.fault)) return first.keep(agreed);
    return this.#settle(fits);
  }

  #agree(first: Rows, other: Rows, row: number): boolean {
    if (this.#draws < mostDraws) return first.agrees(other, row);
    return row < first.count && row < other.count && first.start(row + 1) === other.start(row + 1);
  }

  #mayDiffer(first: Rows, other: Rows): boolean {
    const { bytes, start, end } = this.#reader;
    if (isQuoted(other)) return first.doublesQuotes || bytes.subarray(start, end).includes('\\"');
    return first.quotesMatter || first.fault !== undefined;
  }

  /** The styles differ on the window's first row. Those that fit for longest remain. */
  async #settle(fits: (rows: Rows, row: number) => boolean): Promise<Rows> {
    const reader = this.#reader;
    const isStray = (rows: Rows) => rows.count === 0 && rows.fault === 'stray quote';
    const isUnfinished = (rows: Rows) => rows.count === 0 && !rows.fault;
    const quoted = this.#readings.filter((rows) => isQuoted(rows) && !isStray(rows));
    if (this.#expectsQuotes && quoted.length > 0) {
      this.#readings = quoted;
      if (quoted.every((rows) => rows.agrees(quoted[0], 0))) return quoted[0].keep(1);
    }
    const readings = this.#readings;
    while ((reader.length < lookAhead || readings.some(isUnfinished)) && (await reader.more())) {
      for (const rows of readings) rows.scan();
    }
    const reaches = readings.map((rows) => reachOf(rows, fits));
    const furthest = Math.max(...reaches);
    if (furthest === reader.start) {
      // The row is wrong in every style, which says nothing about them. Yet `verify` reads a row that is short.
      const whole = readings.filter((rows) => rows.count > 0);
      this.#refuseSplit(whole);
      if (this.#draws >= mostDraws && whole[0] === readings[0]) this.#readings = whole;
      return this.#draw();
    }

    this.#readings = readings.filter((_, index) => reaches[index] === furthest);
    const [best] = this.#readings;
    const rivals = this.#readings.filter((rows) => !rows.agrees(best, 0));
    this.#refuseSplit(this.#readings);
    if (rivals.length > 0) {
      const doubt = `fields have two readings, and the first was taken. ${choice(best, rivals[0])}`;
      if (!this.#doubts.some((other) => other.endsWith(doubt))) this.#doubts.push(`Line ${reader.line}'s ${doubt}`);
      return this.#draw();
    }
    if (this.#expectsQuotes && !isQuoted(best)) {
      this.#doubts.push(`Line ${reader.line} has a stray quote, so the rows were read as with --quotes none.`);
    }
    return best.keep(1);
  }

  /** Refuses readings that end the row in different places. */
  #refuseSplit([best, ...others]: Rows[]): void {
    const rival = others.find((rows) => rows.start(1) !== best.start(1));
    if (rival) throw twoReadings(this.#reader.line, best, rival);
  }

  /** Reads one row in the likeliest style, and leaves the others open. */
  #draw(): Rows {
    this.#draws++;
    return this.#readings[0].keep(1);
  }
}

const isQuoted = (rows: Rows) => rows.dialect.quotes !== 'none';

/** Whether several rows all have the same several fields. */
const isEven = (rows: Rows) =>
  rows.count > 1 &&
  rows.width(0) > 1 &&
  reachOf(rows, (_, row) => rows.width(row) === rows.width(0)) === Number.POSITIVE_INFINITY;

/** The offset of the first row that does not fit. */
function reachOf(rows: Rows, fits: (rows: Rows, row: number) => boolean): number {
  for (let row = 0; row < rows.count; row++) if (!rows.isBlank(row) && !fits(rows, row)) return rows.start(row);
  return rows.fault ? rows.start(rows.count) : Number.POSITIVE_INFINITY;
}

const meanings: Record<Quotes, string> = {
  double: 'if fields are quoted as by a spreadsheet',
  backslash: 'if \\" is a quote inside a field, as from Spark',
  none: "if a quote is plain text, as from PostgreSQL's COPY or mysql -B",
};

const flagFor = ({ dialect: { quotes } }: Rows) => `--quotes ${quotes} ${meanings[quotes]}`;
const choice = (best: Rows, rival: Rows) => `Add ${flagFor(best)}, or ${flagFor(rival)}.`;
const twoReadings = (line: number, best: Rows, rival: Rows) =>
  atLine(line, `This row has two readings, and the wrong one could lose rows. ${choice(best, rival)}`);

/** The error for the row at which a scan stopped. */
export function brokenRow(rows: Rows, reader: Reader): Error {
  const line = rows.line(rows.count);
  const advice =
    'Close the quote, and write a quote inside a field as "". If a quote is plain text, add --quotes none.';
  if (rows.fault === 'stray quote') {
    return atLine(line, `A quoted field of this row goes on after a closing quote. ${advice}`);
  }
  if (rows.fault === 'unclosed quote') return atLine(line, `A quoted field of this row is never closed. ${advice}`);
  const hasQuote = isQuoted(rows) && reader.bytes.subarray(rows.start(rows.count), reader.end).includes('"');
  const wayOut = hasQuote ? `A quote may be unclosed. ${advice}` : 'Give text with one row a line.';
  return atLine(line, `This row is longer than ${longestRow} bytes, so reading stopped. ${wayOut}`);
}
