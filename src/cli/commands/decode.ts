import { existsSync } from 'node:fs';
import { invalidOption, show } from '../../checks.js';
import { IdBatch } from '../../files/ids/batch.js';
import { readIds } from '../../files/ids/read.js';
import { IdSurvey } from '../../files/ids/survey.js';
import { standardOutput, tell } from '../../files/io/output.js';
import { rowFormatOf } from '../../files/io/rows.js';
import { cellOf } from '../../files/reading/cells.js';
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

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = parseFlags('decode', args, help, Number.POSITIVE_INFINITY);
  const source = idSourceOf(values);
  const [first] = positionals;
  const expectsFile = source.packed ?? values.input ?? values.column;
  if (first !== undefined && (expectsFile || (/[./]/.test(first) && existsSync(first)))) {
    throw invalidOption(
      `decode takes IDs as text in its arguments, or else reads a file. If ${show(first)} is a file, put --input before it.`,
    );
  }
  const given = new IdBatch(source, positionals.length);
  for (const text of positionals) given.add(cellOf(text), 0);
  const format = rowFormatOf(source.layout, values.json === true);
  const unit = source.packed ? 'position' : 'line';
  const survey = new IdSurvey(source.layout);
  const output = standardOutput();

  for await (const batch of first === undefined ? readIds(inputAt(values.input), source) : [given]) {
    if (batch.problems.length > 0) process.exitCode = 1;
    await tell(...batch.problems.map(({ line, message }) => (line ? `${unit} ${line}: ${message}` : message)));
    if (survey.count === 0 && batch.count > 0) await output.write(Buffer.from(format.header));
    survey.add(batch);
    await output.write(format.rows(batch));
  }
  await tell(...survey.warnings());
}
