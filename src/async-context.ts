import { AsyncResource } from 'node:async_hooks';

const atImport = new AsyncResource('flakepool');
// It holds nothing open, and Jest's --detectOpenHandles would report it.
atImport.emitDestroy();

/**
 * Runs `work` in the context in which flakepool was loaded. What a pool does in the background would otherwise keep
 * the `AsyncLocalStorage` values, and so the trace or transaction, of whichever request happened to start it.
 */
export function outsideRequest<Result>(work: () => Result): Result {
  return atImport.runInAsyncScope(work);
}
