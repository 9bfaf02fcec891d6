import { fstatSync } from 'node:fs';
import { isatty } from 'node:tty';
import { invalidOption } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { type Layout, parseId } from '../../layout/index.js';
import { parseFlags } from '../flags.js';
import { cellOf, couldBeHeader, holdsNoData, refuseSeveralColumns } from '../io/id-column.js';
import { readLines } from '../io/lines.js';
import { ReaderGone, standardOutput } from '../io/output.js';
import { jsonRows, type RowFormat, tableRows } from '../io/rows.js';
import { layoutFlags, layoutHelp, layoutOf } from '../layout-flags.js';

export const help = `Usage: flakepool decode [ID...] [options]

Shows the time (UTC) and fields of decimal IDs. With no IDs, reads one a line from
standard input. A bad ID is reported, the others are decoded, and the exit code is 1.

Options:
  --json               one JSON object a line, with the ID as a string
${layoutHelp}

Examples:
  flakepool decode 175928847299117063 --layout discord
  flakepool decode --json < ids.csv
`;

const flags = { ...layoutFlags, json: { type: 'boolean' } } as const;

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags('decode', args, flags, Number.POSITIVE_INFINITY);
  const layout = layoutOf(values);
  const report = new Report(layout, values.json ? jsonRows(layout) : tableRows(layout));
  try {
    for (const argument of positionals) report.add(cellOf(argument));
    if (positionals.length === 0) await readInput(report);
    await report.flush();
  } catch (error) {
    if (!(error instanceof ReaderGone)) throw error;
  }
  return report.failed ? 1 : 0;
}

async function readInput(report: Report): Promise<void> {
  // Node would read a directory as an empty file.
  if (fstatSync(0).isDirectory()) throw invalidOption('Standard input is a directory. Give a file of IDs.');
  if (isatty(0)) process.stderr.write('Reading IDs from the keyboard, one a line. Ctrl-D ends.\n');
  let line = 0;
  let cells = 0;
  let header: { cell: string; line: number } | undefined;
  for await (const lines of readLines(process.stdin)) {
    for (const text of lines) {
      line++;
      const cell = cellOf(text);
      if (holdsNoData(cell)) continue;
      if (++cells === 1 && couldBeHeader(cell)) header = { cell, line };
      else report.add(cell, line);
    }
    await report.flush();
  }
  // A lone word is an empty export only if it names an ID column. Otherwise it was meant as an ID.
  if (header && cells === 1 && !/(\b|_)ids?(\b|_)|Ids?\b|\bID\b/.test(header.cell))
    report.add(header.cell, header.line);
}

/** Gathers rows and complaints, and writes them a batch at a time. */
class Report {
  failed = false;
  readonly #output = standardOutput();
  readonly #layout: Layout;
  readonly #format: RowFormat;
  #header: string;
  #rows = '';
  #complaints = '';

  constructor(layout: Layout, format: RowFormat) {
    this.#layout = layout;
    this.#format = format;
    this.#header = format.header;
  }

  add(cell: string, line?: number): void {
    try {
      refuseSeveralColumns(cell);
      const id = parseId(cell);
      this.#rows += this.#header + this.#format.row(id, this.#layout.decode(id));
      this.#header = '';
    } catch (error) {
      this.failed = true;
      this.#complaints += `flakepool: ${line ? `line ${line}: ` : ''}${messageOf(error)}\n`;
    }
  }

  async flush(): Promise<void> {
    const rows = Buffer.from(this.#rows);
    const complaints = this.#complaints;
    this.#rows = '';
    this.#complaints = '';
    // Awaited, so that a file of bad lines cannot pile up behind a slow reader.
    if (complaints) await new Promise((resolve) => process.stderr.write(complaints, resolve));
    if (rows.length > 0) await this.#output.write(rows);
  }
}
