import { FlakepoolError, messageOf } from '../../errors.js';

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
