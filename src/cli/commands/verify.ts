import { invalidOption } from '../../checks.js';
import { type Duplicate, IdLog, mostListed, type Place } from '../../files/ids/duplicates.js';
import { FieldValues } from '../../files/ids/field-values.js';
import { IdSource, readFlags, readHelp } from '../../files/ids/read.js';
import { Survey } from '../../files/ids/survey.js';
import { type Input, inFile, openInput } from '../../files/io/input.js';
import { complain, ReaderGone, standardOutput } from '../../files/io/output.js';
import { plainFields } from '../../files/io/rows.js';
import { parseFlags } from '../flags.js';
import { grouped } from '../progress.js';

export const help = `Usage: flakepool verify [FILE...] [options]

Checks that no ID repeats, within a file or across files. Shows the count, the span of
time, the worker IDs and whether the IDs are in order. With no FILE, reads standard input.
The exit code is 1 if an ID repeats or cannot be read.

Options:
  --json               one JSON object, with IDs as strings
${readHelp}

Examples:
  flakepool verify ids.txt
  flakepool verify part-*.csv --column order_id
`;

const flags = { ...readFlags, json: { type: 'boolean' } } as const;

// How many unreadable IDs, and how many duplicates, are worth a person's reading.
const mostShown = 20;

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags('verify', args, flags, Number.POSITIVE_INFINITY);
  if (positionals.indexOf('-') !== positionals.lastIndexOf('-')) {
    throw invalidOption('Standard input can be read only once, so give - only once.');
  }
  const inputs = positionals.length > 0 ? positionals.map(openInput) : [openInput('-')];
  const check = new Check(new IdSource(values), inputs.length > 1);
  for (const input of inputs) await check.read(input);
  const { passed, text } = check.report(values.json === true);
  try {
    await standardOutput().write(Buffer.from(text));
  } catch (error) {
    // The exit code is the verdict, whoever reads the rest.
    if (!(error instanceof ReaderGone)) throw error;
  }
  check.survey.warn();
  if (passed && check.survey.count === 0) await complain(['warning: The input holds no IDs.']);
  return passed ? 0 : 1;
}

class Check {
  readonly survey: Survey;
  readonly #source: IdSource;
  readonly #namesFiles: boolean;
  readonly #log = new IdLog();
  readonly #fields: FieldValues[];
  #unreadable = 0;

  constructor(source: IdSource, namesFiles: boolean) {
    const { layout } = source;
    this.#source = source;
    this.#namesFiles = namesFiles;
    this.survey = new Survey(layout);
    const names = plainFields(layout).filter((name) => name !== 'sequence');
    this.#fields = names.map((name) => new FieldValues(layout, name));
  }

  async read(input: Input): Promise<void> {
    const file = input.name;
    try {
      for await (const batch of this.#source.read(input)) {
        const shown = batch.problems.slice(0, Math.max(0, mostShown - this.#unreadable));
        this.#unreadable += batch.problems.length;
        await complain(shown.map(({ line, message }) => `${this.#where({ file, line })}: ${message}`));
        this.#log.add(batch, file);
        this.survey.add(batch);
        for (const field of this.#fields) field.add(batch);
      }
    } catch (error) {
      throw this.#namesFiles ? inFile(file, error) : error;
    }
  }

  report(asJson: boolean): { passed: boolean; text: string } {
    const duplicates = this.#log.duplicates();
    const passed = duplicates.repeats === 0 && this.#unreadable === 0;
    return { passed, text: asJson ? this.#json(passed, duplicates) : this.#table(duplicates) };
  }

  #json(ok: boolean, { repeats, listed }: ReturnType<IdLog['duplicates']>): string {
    const { from = null, to = null } = this.survey.span() ?? {};
    const { firstDescent = null } = this.#log;
    const valuesOf = (field: FieldValues) => (field.overflowed ? null : field.sorted());
    const worker = this.#fields.find(({ name }) => name === 'worker');
    const others = this.#fields.filter((field) => field !== worker);
    return `${JSON.stringify({
      ok,
      count: this.survey.count,
      from,
      to,
      workerIds: worker ? valuesOf(worker) : [],
      fields: Object.fromEntries(others.map((field) => [field.name, valuesOf(field)])),
      inOrder: !firstDescent,
      firstOutOfOrder: firstDescent,
      unreadable: this.#unreadable,
      repeats,
      duplicates: listed.map((duplicate) => ({ ...duplicate, id: String(duplicate.id) })),
    })}\n`;
  }

  #table({ repeats, different, listed }: ReturnType<IdLog['duplicates']>): string {
    const span = this.survey.span();
    const { firstDescent } = this.#log;
    const rows = [['IDs', grouped(this.survey.count)]];
    if (span) {
      rows.push(['from', span.from], ['to', span.to]);
      for (const field of this.#fields) rows.push([field.name === 'worker' ? 'worker IDs' : field.name, String(field)]);
      rows.push(['in order', firstDescent ? `no, first at ${this.#where(firstDescent)}` : 'yes']);
    }
    rows.push(['unreadable', grouped(this.#unreadable)], ['duplicates', grouped(repeats)]);
    const width = Math.max(...rows.map(([name]) => name.length));
    const lines = rows.map(([name, value]) => `${name.padEnd(width)}  ${value}`);
    lines.push(...listed.slice(0, mostShown).map((duplicate) => this.#describe(duplicate)));
    if (different > mostShown) {
      lines.push(`  and ${grouped(different - mostShown)} more; --json lists up to ${grouped(mostListed)}`);
    }
    return `${lines.join('\n')}\n`;
  }

  #describe({ id, times, places }: Duplicate): string {
    const more = times > places.length ? ` and ${grouped(times - places.length)} more` : '';
    return `  ${id}: ${places.map((place) => this.#where(place)).join(', ')}${more}`;
  }

  #where({ file, line }: Place): string {
    return `${this.#namesFiles ? `${file} ` : ''}${this.#source.unit} ${line}`;
  }
}
