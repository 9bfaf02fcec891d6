// The `signal` option of the calls that yield.
import { checkOptions, invalidOption, show } from '../../checks.js';

export interface CallOptions {
  /** Rejects the call with the signal's reason. The IDs that it had drawn become gaps. */
  signal?: AbortSignal;
}

/** Checks the options of the method `where`, and gives their signal. */
export function signalIn(where: string, options: CallOptions | undefined, known = ['signal']): AbortSignal | undefined {
  if (options === undefined) return undefined;
  checkOptions(where, options, known);
  const { signal } = options;
  if (signal === undefined || isSignal(signal)) return signal;
  throw invalidOption(`signal must be an AbortSignal, such as an AbortController's signal, not ${show(signal)}.`);
}

/** By its members, since it may come from another realm or a polyfill. */
function isSignal(signal: AbortSignal): boolean {
  try {
    const methods = [signal.throwIfAborted, signal.addEventListener, signal.removeEventListener];
    // Reading `aborted` throws for an object that has only the prototype.
    return methods.every((method) => typeof method === 'function') && typeof signal.aborted === 'boolean';
  } catch {
    return false;
  }
}
