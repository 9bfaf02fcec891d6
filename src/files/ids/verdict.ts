// Checks the IDs of any number of inputs, and reports on them all.
import type { Input } from '../io/input.js';
import { complain } from '../io/output.js';
import { plainFields } from '../io/rows.js';
import { grouped, inFile } from '../messages.js';
import { DistinctValues } from './distinct-values.js';
import { type Duplicate, type FileLine, IdLog, mostListed } from './duplicates.js';
import type { IdSource } from './read.js';
import { IdSurvey } from './survey.js';

// How many unreadable IDs, and how many duplicates, are worth a person's reading.
const mostShown = 20;

export class Verdict {
  readonly #survey: IdSurvey;
  readonly #source: IdSource;
  readonly #namesFiles: boolean;
  readonly #log = new IdLog();
  readonly #fields: DistinctValues[];
  #unreadable = 0;
  #isDamaged = false;

  constructor(source: IdSource, namesFiles: boolean) {
    const { layout } = source;
    this.#source = source;
    this.#namesFiles = namesFiles;
    this.#survey = new IdSurvey(layout);
    const names = plainFields(layout).filter((name) => name !== 'sequence');
    this.#fields = names.map((name) => new DistinctValues(layout, name));
  }

  /** Complains at once of the first unreadable IDs, and of IDs that lost digits. */
  async read(input: Input): Promise<void> {
    const file = input.name;
    try {
      for await (const batch of this.#source.read(input)) {
        const shown = batch.problems.slice(0, Math.max(0, mostShown - this.#unreadable));
        this.#unreadable += batch.problems.length;
        await complain(shown.map(({ line, message }) => `${this.#where({ file, line })}: ${message}`));
        this.#log.add(batch, file);
        this.#survey.add(batch);
        for (const field of this.#fields) field.add(batch);
      }
    } catch (error) {
      throw this.#namesFiles ? inFile(file, error) : error;
    }
    const damage = this.#survey.endInput();
    if (!damage) return;
    this.#isDamaged ||= damage.isSure;
    await complain([`${damage.isSure ? '' : 'warning: '}${this.#namesFiles ? `${file}: ` : ''}${damage.message}`]);
  }

  /** `warnings` are for standard error. */
  report(asJson: boolean): { passed: boolean; text: string; warnings: string[] } {
    const duplicates = this.#log.duplicates();
    const passed = duplicates.repeats === 0 && this.#unreadable === 0 && !this.#isDamaged;
    const warnings = this.#survey.warnings();
    if (passed && this.#survey.count === 0) warnings.push('warning: The input holds no IDs.');
    return { passed, text: asJson ? this.#json(passed, duplicates) : this.#table(duplicates), warnings };
  }

  #json(ok: boolean, { repeats, listed }: ReturnType<IdLog['duplicates']>): string {
    const { from = null, to = null } = this.#survey.span() ?? {};
    const { firstDescent = null } = this.#log;
    const valuesOf = (field: DistinctValues) => (field.overflowed ? null : field.sorted());
    const worker = this.#fields.find(({ name }) => name === 'worker');
    const others = this.#fields.filter((field) => field !== worker);
    return `${JSON.stringify({
      ok,
      count: this.#survey.count,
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
    const span = this.#survey.span();
    const { firstDescent } = this.#log;
    const rows = [['IDs', grouped(this.#survey.count)]];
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

  #where({ file, line }: FileLine): string {
    return `${this.#namesFiles ? `${file} ` : ''}${this.#source.unit} ${line}`;
  }
}
