import { outsideRequest } from '../async-context.js';
import type { FlakepoolError } from '../errors.js';

export type Warn = (warning: FlakepoolError) => void;

export const emitWarning: Warn = (warning) => process.emitWarning(warning);

/** The user's callback runs later and on its own, so that it may call the pool, and may throw. */
export function warnerOf(onWarning: Warn): Warn {
  return (warning) =>
    outsideRequest(() => {
      Promise.resolve(warning)
        .then(onWarning)
        .catch(() => emitWarning(warning));
    });
}
