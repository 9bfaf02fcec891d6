// An error in shared memory, so that a reader who is blocked, or in another thread, can say what is wrong.
// Only the dispatcher posts. The version word is odd while it writes.
import { errorCodes, FlakepoolError } from '../../errors.js';
import type { Trouble } from '../../lease/protocol/store-contact.js';
import { SharedFields } from '../../shared-fields.js';

const messageBytes = 8192;
const outlooks = ['waiting', 'passing', 'lasting'] as const;

export class SharedError extends SharedFields {
  static readonly bytes = 32 + messageBytes;
  readonly #version = this.word();
  readonly #code = this.word();
  readonly #outlook = this.word();
  /** Of the message, in bytes: 0 when nothing is posted. */
  readonly #length = this.word();
  readonly #message = Buffer.from(this.buffer, this.room(messageBytes), messageBytes);

  post(trouble: Trouble | undefined): void {
    this.#version.move();
    this.#length.store(this.#message.write(trouble?.error.message ?? ''));
    if (trouble) {
      this.#code.store(errorCodes.indexOf(trouble.error.code));
      this.#outlook.store(outlooks.indexOf(trouble.outlook));
    }
    this.#version.move();
  }

  /** Also `undefined` in the middle of a post: callers look again after their next wait. */
  read(): Trouble | undefined {
    const version = this.#version.load();
    const [code, outlook] = [errorCodes[this.#code.load()], outlooks[this.#outlook.load()]];
    const message = this.#message.toString('utf8', 0, this.#length.load());
    if (message === '' || version & 1 || this.#version.load() !== version) return undefined;
    return { error: new FlakepoolError(code, message), outlook };
  }
}
