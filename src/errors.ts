export const errorCodes = [
  'ERR_INVALID_OPTION',
  'ERR_INVALID_ID',
  'ERR_SEQUENCE_EXHAUSTED',
  'ERR_CLOCK_BACKWARDS',
  'ERR_TIME_RANGE',
  'ERR_WORKER_IDS_TAKEN',
  'ERR_LEASE_EXPIRED',
  'ERR_LEASE_STORE',
  'ERR_THREAD_START',
  'ERR_TIMEOUT',
  'ERR_CLOSED',
  'ERR_WRITES_LOST',
] as const;

export type FlakepoolErrorCode = (typeof errorCodes)[number];

// Copies of the package share pools and generators, so each must recognise the others' errors.
const brand = Symbol.for('flakepool.error');

/** Everything that flakepool throws. The message names the cause, the value and the way out. */
export class FlakepoolError extends Error {
  readonly code: FlakepoolErrorCode;

  constructor(code: FlakepoolErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }

  static {
    Object.defineProperties(FlakepoolError.prototype, {
      name: { value: 'FlakepoolError', writable: true, configurable: true },
      [brand]: { value: true },
    });
    Object.defineProperty(FlakepoolError, Symbol.hasInstance, {
      value: (value: unknown) => typeof value === 'object' && value !== null && brand in value,
    });
  }
}

/** The message of anything caught, errors from another realm included. */
export function messageOf(error: unknown): string {
  const { message, code } = Object(error) as { message?: unknown; code?: unknown };
  // A refused connection to a name with several addresses has a code and an empty message.
  return String(message || code || error);
}
