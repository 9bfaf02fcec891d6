// How a pool or a backfill calls the user's `onWarning`.
import { outsideRequest } from './async-context.js';
import { invalidOption, show } from './checks.js';
import type { FlakepoolError } from './errors.js';

export type Warn = (warning: FlakepoolError) => void;

const emitWarning: Warn = (warning) => process.emitWarning(warning);

/** Gives the option, or its default. */
export function checkOnWarning(onWarning: Warn = emitWarning): Warn {
  if (typeof onWarning !== 'function') throw invalidOption(`onWarning must be a function, not ${show(onWarning)}.`);
  return onWarning;
}

/** The user's callback runs later and on its own, so that it may call the pool, and may throw. */
export function warnLater(onWarning: Warn, warning: FlakepoolError): void {
  Promise.resolve(warning)
    .then(onWarning)
    .catch(() => emitWarning(warning));
}

/** For a pool, whose warnings belong to no request. */
export function warnerOf(onWarning: Warn): Warn {
  return (warning) => outsideRequest(() => warnLater(onWarning, warning));
}
