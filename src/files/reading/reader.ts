// Holds text as bytes, so that it can be written back as it was. Separators, quotes and digits are ASCII in UTF-8 and
// in the 8-bit encodings alike, so nothing has to be decoded to find them.
import { InputError, longestSignature, refuseContainer } from '../io/input.js';
import { textAdvice, Utf16 } from './utf16.js';

/** In bytes. An unclosed quote makes a row endless, and this is what stops it. */
export const longestRow = 8 * 1024 * 1024;
const shortText = 65_536;
// Room for the line feed after the text, and for a copy that takes whole words.
const slack = 8;
const byteOrderMark = Buffer.from('\ufeff');

/** A window on the input: the bytes from `start` to `end` have been read and not yet dropped. */
export class Reader {
  /** A line feed lies at `end`, so that a scan for one needs no other check. */
  bytes = Buffer.alloc(slack, '\n');
  view = new DataView(this.bytes.buffer);
  start = 0;
  end = 0;
  /** The number of the line at `start`. */
  line = 1;
  /** The byte-order mark, which is no part of the window. */
  mark = '';
  ended = false;
  readonly #chunks: AsyncIterator<Buffer>;
  #utf16: Utf16 | undefined;
  /** The first bytes, while they are too few to show what the input is. */
  #opening: Buffer | undefined = Buffer.alloc(0);

  constructor(chunks: AsyncIterable<Buffer>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  get length(): number {
    return this.end - this.start;
  }

  get isUtf16(): boolean {
    return this.#utf16 !== undefined;
  }

  /** One character for each byte. */
  get text(): string {
    return this.bytes.toString('latin1', this.start, this.end);
  }

  /** Extends the window and moves it to offset 0, or finds the input's end. False if that had been found already. */
  async more(): Promise<boolean> {
    if (this.ended) return false;
    // An unfinished row is scanned again each time, so a long one has to grow by more than a chunk.
    const { length } = this;
    const wanted = length < shortText ? length + 1 : Math.max(length + 1, Math.min(2 * length, longestRow + 1));
    while (this.length < wanted && !this.ended) {
      const { done, value } = await this.#chunks.next();
      this.ended = done === true;
      this.#append(this.#asText(done ? Buffer.alloc(0) : value));
    }
    return true;
  }

  /** Reads ahead until `isEnough` accepts the whole lines at the start. It gives them, each ended by a line feed. */
  async peek(isEnough: (lines: string) => boolean): Promise<string> {
    for (;;) {
      // A carriage return at the very end may be the first half of a line end. One before \n is in a field of `mysql -B`.
      const text = this.text.replace(/\r(?=[^\n])(?!\\n)/g, '\n');
      const lines =
        this.ended && /[^\n]/.test(text.slice(-1)) ? `${text}\n` : text.slice(0, text.lastIndexOf('\n') + 1);
      if (isEnough(lines) || this.length > longestRow || !(await this.more())) return lines;
    }
  }

  drop(offset: number, nextLine: number): void {
    this.start = offset;
    this.line = nextLine;
  }

  /** Bytes like the window's, in the input's own encoding. */
  encoded(bytes: Buffer): Buffer {
    return this.#utf16?.fromUtf8(bytes) ?? bytes;
  }

  /** Lets go of the input, which would otherwise keep the process waiting for the end of a pipe. */
  close(): void {
    this.#chunks.return?.().catch(() => {});
  }

  #asText(chunk: Buffer): Buffer {
    if (!this.#opening) return this.#utf16?.toUtf8(chunk, this.ended) ?? chunk;
    const opening = Buffer.concat([this.#opening, chunk]);
    const showsEnough = opening.length >= longestSignature || (opening.length > 1 && opening.includes('\n'));
    this.#opening = showsEnough || this.ended ? undefined : opening;
    if (this.#opening) return Buffer.alloc(0);
    refuseContainer(opening);
    this.#utf16 = Utf16.of(opening);
    const bytes = this.#asText(opening);
    // biome-ignore lint/suspicious/noControlCharactersInRegex: no line of text has them, but Hive separates with 1 to 3
    if (/^[^\r\n]*[\x00\x04-\x08]/.test(bytes.toString('latin1'))) {
      throw new InputError(`The input is binary. ${textAdvice}`);
    }
    if (!bytes.subarray(0, byteOrderMark.length).equals(byteOrderMark)) return bytes;
    this.mark = '\ufeff';
    return bytes.subarray(byteOrderMark.length);
  }

  #append(chunk: Buffer): void {
    const { bytes, start, end, length } = this;
    const needed = length + chunk.length + slack;
    if (needed > bytes.length) {
      this.bytes = Buffer.alloc(2 * needed);
      this.view = new DataView(this.bytes.buffer);
    }
    if (start > 0 || this.bytes !== bytes) bytes.copy(this.bytes, 0, start, end);
    this.start = 0;
    this.end = length + chunk.copy(this.bytes, length);
    this.bytes[this.end] = 0x0a;
  }
}

/** Text with one character for each byte, as a person would read it. */
export function readable(piece: string): string {
  return /[\x80-\xff]/.test(piece) ? Buffer.from(piece, 'latin1').toString() : piece;
}
