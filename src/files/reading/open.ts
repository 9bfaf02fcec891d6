// The one way in for `stamp`, `verify` and `decode`.
import { extensionOf, type Input } from '../io/input.js';
import { isJsonLines } from './json-lines.js';
import type { ReadOptions } from './options.js';
import { Reader } from './reader.js';
import type { Table } from './table.js';

/** One reading of an input. It must be closed. */
export class Reading {
  readonly reader: Reader;
  readonly options: ReadOptions;
  /** What the user should check. It is complete once all rows have been read. */
  readonly doubts: string[] = [];
  readonly #extension: string;

  constructor(input: Pick<Input, 'name' | 'read'>, options: ReadOptions) {
    this.reader = new Reader(input.read());
    this.options = options;
    this.#extension = extensionOf(input.name);
  }

  /** A table's first field may hold JSON, so --separator overrules. */
  async isJsonLines(): Promise<boolean> {
    return this.options.separator === undefined && isJsonLines(this.reader);
  }

  async table(): Promise<Table> {
    // Lists and JSON Lines do not pay for loading the CSV parser.
    const { Table } = await import('./table.js');
    return Table.open(this.reader, this.#extension, this.options, this.doubts);
  }

  close(): void {
    this.reader.close();
  }
}
