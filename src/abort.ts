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

interface Watch {
  readonly callbacks: Set<() => void>;
  readonly listener: () => void;
}

/** One listener for each signal, however many calls share it: Node prints a warning at the eleventh. */
const watches = new WeakMap<AbortSignal, Watch>();

/** Calls back when the signal aborts, or at once if it has. Gives the function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (signal?.aborted) callback();
  if (!signal || signal.aborted) return () => {};
  const { callbacks, listener } = watches.get(signal) ?? watch(signal);
  callbacks.add(callback);
  return () => {
    if (!callbacks.delete(callback) || callbacks.size > 0) return;
    watches.delete(signal);
    signal.removeEventListener('abort', listener);
  };
}

function watch(signal: AbortSignal): Watch {
  const callbacks = new Set<() => void>();
  const listener = () => {
    for (const callback of callbacks) callback();
  };
  signal.addEventListener('abort', listener);
  watches.set(signal, { callbacks, listener });
  return { callbacks, listener };
}

/** Stops waiting for something that cannot itself be aborted, such as a write to a full pipe. */
export function orAbort<Value>(promise: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => reject(signal.reason));
    promise.then(resolve, reject).finally(stopListening);
  });
}
