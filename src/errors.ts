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

/** Each reason for a warning, with its code. Programs compare these words, so none may change. */
const codesByReason = {
  'writes-lost': 'ERR_WRITES_LOST',
  'lease-lapsed': 'ERR_LEASE_EXPIRED',
  'lease-lost': 'ERR_LEASE_EXPIRED',
  'store-quarantined': 'ERR_LEASE_EXPIRED',
  'store-unreachable': 'ERR_LEASE_STORE',
  'store-refused': 'ERR_LEASE_STORE',
  'clock-skewed': 'ERR_LEASE_STORE',
  'waiting-for-worker-ids': 'ERR_WORKER_IDS_TAKEN',
  'no-worker-ids': 'ERR_WORKER_IDS_TAKEN',
  'backfill-room-low': 'ERR_WORKER_IDS_TAKEN',
  'host-not-shared': 'ERR_INVALID_OPTION',
  'store-not-durable': 'ERR_INVALID_OPTION',
  'ttl-differs': 'ERR_INVALID_OPTION',
  'lease-differs': 'ERR_INVALID_OPTION',
  'clock-stepped-back': 'ERR_CLOCK_BACKWARDS',
  'layout-ending': 'ERR_TIME_RANGE',
  'thread-replaced': 'ERR_THREAD_START',
  'threads-unavailable': 'ERR_THREAD_START',
} as const satisfies Record<string, FlakepoolErrorCode>;

export type WarningReason = keyof typeof codesByReason;

export const warningReasons = Object.keys(codesByReason) as WarningReason[];

// Copies of the package share pools and generators, so each must recognise the others' errors.
const brand = Symbol.for('flakepool.error');

/** Everything that flakepool throws. The message names the cause, the value and the way out. */
export class FlakepoolError extends Error {
  readonly code: FlakepoolErrorCode;
  /** On every warning: a stable word that tells apart those with one `code`. */
  declare readonly reason?: WarningReason;
  /** On `ERR_WRITES_LOST`: the worker IDs whose IDs may have been repeated. */
  declare readonly workerIds?: readonly number[];
  /** On `ERR_WRITES_LOST`: the first and last time that such an ID can carry, in Unix milliseconds. */
  declare readonly fromMs?: number;
  declare readonly toMs?: number;

  constructor(code: FlakepoolErrorCode, message: string, options?: { cause?: unknown }) {
    super(withoutPasswords(message), options);
    this.code = code;
  }

  static {
    Object.defineProperties(FlakepoolError.prototype, {
      name: { value: 'FlakepoolError', writable: true, configurable: true },
      [brand]: { value: true },
    });
    Object.defineProperty(FlakepoolError, Symbol.hasInstance, {
      value(this: unknown, value: unknown): boolean {
        // A subclass inherits this method, and the brand says nothing of it.
        if (this !== FlakepoolError) return Function.prototype[Symbol.hasInstance].call(this, value);
        return typeof value === 'object' && value !== null && brand in value;
      },
    });
  }
}

export function warningOf(reason: WarningReason, message: string, options?: { cause?: unknown }): FlakepoolError {
  return Object.assign(new FlakepoolError(codesByReason[reason], message, options), { reason });
}

/** An error as a warning. It keeps its code, and any reason that it has. */
export function withReason(reason: WarningReason, error: FlakepoolError): FlakepoolError {
  return error.reason ? error : Object.assign(error, { reason });
}

/** Text with the user and password of each URL left out, also of one that has been taken for a path and lost a slash. */
export function withoutPasswords(text: string): string {
  return text.replace(/(:\/\/?)[^\s/:]*(?::\S*)?@/g, '$1').replace(/(password=)[^&\s]+/gi, '$1…');
}

/** The message of anything caught, errors from another realm included. */
export function messageOf(error: unknown): string {
  const { message, code } = Object(error) as { message?: unknown; code?: unknown };
  // A refused connection to a name with several addresses has a code and an empty message.
  return String(message || code || error);
}
