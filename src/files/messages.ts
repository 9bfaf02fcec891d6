// What the errors and warnings about files share.
import { FlakepoolError, messageOf } from '../errors.js';

/** What is wrong with an input's content. Unlike wrong usage, it exits 1. */
export class InputError extends Error {
  readonly code = 'ERR_INVALID_INPUT';
}

export function atLine(line: number, problem: unknown): InputError {
  return new InputError(`line ${line}: ${messageOf(problem)}`);
}

/** Says which of several files an error is about. */
export function inFile(name: string, error: unknown): unknown {
  // A failure to read or write has the name already.
  if (error instanceof InputError || error instanceof FlakepoolError) error.message = `${name}: ${error.message}`;
  return error;
}

/** Is told how many IDs are done, and which share of the work that is, where that is known. */
export type Progress = (ids: number, share?: number) => void;

export const grouped = (count: number) => String(count).replace(/\B(?=(\d{3})+$)/g, ',');
export const counted = (count: number, noun: string) => `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;

/** The rows of one kind, such as those with no time. */
export class Tally {
  count = 0;
  firstLine = 0;

  add(line: number): void {
    if (this.count++ === 0) this.firstLine = line;
  }

  /** Nothing if there was no such row. */
  report(what: string, noun = 'row', kind = 'warning: '): string[] {
    const { count, firstLine } = this;
    return count > 0 ? [`${kind}${counted(count, noun)}, the first on line ${firstLine}, ${what}`] : [];
  }
}
