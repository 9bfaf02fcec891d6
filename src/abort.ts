// The `signal` option of the calls that yield: checking it, and listening to it.
import { checkOptions, invalidOption, show } from './checks.js';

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

/** One listener for each signal, however many calls share it: Node prints a warning at the eleventh. */
const callbacksOf = new WeakMap<AbortSignal, Set<() => void>>();

function callBack({ target }: Event): void {
  for (const callback of callbacksOf.get(target as AbortSignal) ?? []) callback();
}

/** Calls back when the signal aborts, or at once if it has. Gives the function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (signal?.aborted) callback();
  if (!signal || signal.aborted) return () => {};
  const callbacks = callbacksOf.get(signal) ?? new Set();
  callbacksOf.set(signal, callbacks);
  if (callbacks.size === 0) signal.addEventListener('abort', callBack);
  callbacks.add(callback);
  return () => {
    if (callbacks.delete(callback) && callbacks.size === 0) signal.removeEventListener('abort', callBack);
  };
}

/** Stops waiting for something that cannot itself be aborted, such as a write to a full pipe. */
export function orAbort<Value>(promise: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => reject(signal.reason));
    promise.then(resolve, reject).finally(stopListening);
  });
}
