// An error in shared memory, so that a reader who is blocked, or in another thread, can say what is wrong.
// Only the dispatcher posts. The version word is odd while it writes.
import { errorCodes, FlakepoolError } from '../../errors.js';
import type { Trouble } from '../../lease/protocol/store-contact.js';

const VERSION = 0;
const CODE = 1;
const OUTLOOK = 2;
/** Of the message, in bytes: 0 when nothing is posted. */
const LENGTH = 3;
const wordCount = 4;
const messageBytes = 8192;
const outlooks = ['waiting', 'passing', 'lasting'] as const;

export function allocateSharedError(): SharedArrayBuffer {
  return new SharedArrayBuffer(4 * wordCount + messageBytes);
}

export class SharedError {
  readonly #words: Int32Array;
  readonly #message: Buffer;

  constructor(buffer: SharedArrayBuffer) {
    this.#words = new Int32Array(buffer, 0, wordCount);
    this.#message = Buffer.from(buffer, 4 * wordCount);
  }

  post(trouble: Trouble | undefined): void {
    Atomics.add(this.#words, VERSION, 1);
    this.#words[LENGTH] = this.#message.write(trouble?.error.message ?? '');
    if (trouble) {
      this.#words[CODE] = errorCodes.indexOf(trouble.error.code);
      this.#words[OUTLOOK] = outlooks.indexOf(trouble.outlook);
    }
    Atomics.add(this.#words, VERSION, 1);
  }

  /** Also `undefined` in the middle of a post: callers look again after their next wait. */
  read(): Trouble | undefined {
    const version = Atomics.load(this.#words, VERSION);
    const [, code, outlook, length] = this.#words;
    const message = this.#message.toString('utf8', 0, length);
    if (length === 0 || version & 1 || Atomics.load(this.#words, VERSION) !== version) return undefined;
    return { error: new FlakepoolError(errorCodes[code], message), outlook: outlooks[outlook] };
  }
}
