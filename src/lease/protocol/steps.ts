// Whatever talks to a store does no I/O and never sleeps. It yields each request and each wait to a driver, so the same
// code runs on an event loop, inside a blocking call, and in the simulation.
import { Alarm, keepAlive, within } from '../../waiting.js';
import type { LeaseReply, LeaseRequest, RecordStore } from './records.js';

/** How long a job waits for one reply, and for how long it bears with a store that fails. */
export const patienceMs = 5000;

/**
 * What the driver does next. A wait may be cut short, and one that `retries` comes before another try at what has
 * failed. A request may be sent again before its outcome is given.
 */
export type Step<Request = LeaseRequest> =
  { readonly store: RecordStore; readonly request: Request } | { readonly waitMs: number; readonly retries?: true };

/** `waitedMs` leaves out any time for which this thread was busy. */
export type Outcome<Reply = LeaseReply> =
  { readonly reply: Reply } | { readonly error: unknown; readonly waitedMs?: number };

export type Steps<Result, Request = LeaseRequest, Reply = LeaseReply> = Generator<
  Step<Request>,
  Result,
  Outcome<Reply> | undefined
>;

/** One call of a store, with a limit on the wait for its reply. `onPoll` is told how long it has waited, every so often. */
export async function exchange<Reply extends object>(
  store: RecordStore,
  call: () => Promise<Reply>,
  limitMs: number,
  onPoll?: (waitedMs: number) => void,
): Promise<Outcome<Reply>> {
  let waitedMs = 0;
  try {
    const reply = await within(limitMs, call(), (soFarMs) => {
      waitedMs = soFarMs;
      onPoll?.(soFarMs);
    });
    if (reply) return { reply };
    const error = store.explainSilence?.() ?? new Error(`no answer within ${Math.round(limitMs)} ms`);
    return { error, waitedMs: limitMs };
  } catch (error) {
    return { error, waitedMs };
  }
}

/** Drives steps that come to an end, and keeps the process alive until they do. A holder has a driver of its own. */
export function runSteps<Result>(steps: Steps<Result>): Promise<Result> {
  return runStepsBy(steps, (request, store) => store.send(request));
}

export function runStepsBy<Result, Request, Reply extends object>(
  steps: Steps<Result, Request, Reply>,
  send: (request: Request, store: RecordStore) => Promise<Reply>,
): Promise<Result> {
  async function carryOut(step: Step<Request>): Promise<Outcome<Reply> | undefined> {
    if ('request' in step) return exchange(step.store, () => send(step.request, step.store), patienceMs);
    // V8 rounds a wait to whole milliseconds, and a wait of none would spin.
    await new Alarm().sleep(Math.ceil(step.waitMs));
    return undefined;
  }
  async function run(): Promise<Result> {
    let next = steps.next();
    while (!next.done) next = steps.next(await carryOut(next.value));
    return next.value;
  }
  return keepAlive(run());
}
