import { existsSync } from 'node:fs';
import { invalidOption, show } from '../../checks.js';
import type { IdBatch } from '../../files/ids/batch.js';
import { IdSurvey } from '../../files/ids/survey.js';
import { complain, ReaderGone, standardOutput } from '../../files/io/output.js';
import { jsonRows, tableRows } from '../../files/io/rows.js';
import { idHelp, idSourceOf, inputAt } from '../file-flags.js';
import { parseFlags } from '../flags.js';

export const help = `Usage: flakepool decode [ID...] [options]

Shows the time (UTC) and fields of IDs. With no IDs, reads one a line from a file or
standard input. A bad ID is reported, the others are decoded, and the exit code is 1.

Options:
  --json               one JSON object a line, with the ID as a string
  --input FILE         read FILE in place of standard input
${idHelp}

Examples:
  flakepool decode 175928847299117063 --layout discord
  flakepool decode --input orders.csv --column order_id --json
` as const;

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags('decode', args, help, Number.POSITIVE_INFINITY);
  const source = idSourceOf(values);
  if (positionals.length > 0)
    checkArguments(positionals, source.unit === 'position' || (values.input ?? values.column) !== undefined);
  const batches = positionals.length > 0 ? [source.ofArguments(positionals)] : source.read(inputAt(values.input));
  const format = (values.json ? jsonRows : tableRows)(source.layout);
  const survey = new IdSurvey(source.layout);
  const output = standardOutput();
  let failed = false;

  async function report(batch: IdBatch): Promise<void> {
    failed ||= batch.problems.length > 0;
    await complain(batch.problems.map(({ line, message }) => (line ? `${source.unit} ${line}: ${message}` : message)));
    if (batch.count === 0) return;
    const header = survey.count === 0 ? format.header : '';
    survey.add(batch);
    if (header) await output.write(Buffer.from(header));
    await output.write(format.rows(batch));
  }

  try {
    for await (const batch of batches) await report(batch);
  } catch (error) {
    if (!(error instanceof ReaderGone)) throw error;
  }
  await complain(survey.warnings());
  return failed ? 1 : 0;
}

function checkArguments([first]: string[], expectsFile: boolean): void {
  if (expectsFile || (/[./]/.test(first) && existsSync(first))) {
    throw invalidOption(
      `decode takes IDs as text in its arguments, or else reads a file. If ${show(first)} is a file, put --input before it.`,
    );
  }
}
