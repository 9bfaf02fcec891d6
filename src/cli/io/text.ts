// Reads text so that it can be written back byte for byte. UTF-16 is held as its code units, and anything else as one
// character for each byte: separators, quotes and digits are ASCII in UTF-8 and in the 8-bit encodings alike.
import { atLine, InputError, longestSignature, refuseContainer } from './input.js';

type Encoding = 'bytes' | 'utf-16le' | 'utf-16be';

/** In the units of `TextReader.text`. An unclosed quote makes a row endless, and this is what stops it. */
export const longestRow = 8 * 1024 * 1024;
const shortText = 65_536;

/** A window on the input: the text that has been read and not yet dropped. */
export class TextReader {
  text = '';
  /** The number of the line on which `text` starts. */
  line = 1;
  /** The byte-order mark, which is no part of `text`. */
  mark = '';
  ended = false;
  bytesRead = 0;
  readonly #chunks: AsyncIterator<Buffer>;
  #encoding: Encoding | undefined;
  #undecoded: Buffer = Buffer.alloc(0);

  constructor(chunks: AsyncIterable<Buffer>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  /**
   * `text` for parsing, at the same offsets: every line ends in a line feed, the input's last line too. So a parser
   * takes what lies before a line feed, and leaves the rest for later.
   */
  get terminated(): string {
    // A carriage return at the very end may be the first half of a line end.
    const text = this.text.includes('\r') ? this.text.replace(/\r(?=[^\n])/g, '\n') : this.text;
    return this.ended && text !== '' && !text.endsWith('\n') ? `${text}\n` : text;
  }

  /** Extends `text`, or finds the input's end. Resolves to false if that had been found already. */
  async more(): Promise<boolean> {
    if (this.ended) return false;
    // An unfinished row is parsed again each time, so a long one has to grow by more than a chunk.
    const { length } = this.text;
    const wanted = length < shortText ? length + 1 : Math.max(length + 1, Math.min(2 * length, longestRow + 1));
    while (this.text.length < wanted && !this.ended) {
      const { done, value } = await this.#chunks.next();
      this.ended = done === true;
      this.#append(done ? Buffer.alloc(0) : value);
    }
    return true;
  }

  /** Reads ahead until `isEnough` accepts the whole lines at the start, and gives those lines. */
  async peek(isEnough: (lines: string) => boolean): Promise<string> {
    for (;;) {
      const text = this.terminated;
      const lines = text.slice(0, text.lastIndexOf('\n') + 1);
      if (isEnough(lines) || this.text.length > longestRow || !(await this.more())) return lines;
    }
  }

  /** Removes the text before an offset, and gives it. */
  drop(offset: number, nextLine: number): string {
    const dropped = this.text.slice(0, offset);
    this.text = this.text.slice(offset);
    this.line = nextLine;
    return dropped;
  }

  /** Stops a line that does not end. */
  limitLine(longest: number, advice: string): void {
    if (this.text.length <= longest) return;
    throw atLine(this.line, `This line is longer than ${longest} characters, so reading stopped. ${advice}`);
  }

  /** A piece of `text` as a person would read it. */
  readable(piece: string): string {
    return this.#encoding === 'bytes' && /[\x80-\xff]/.test(piece) ? Buffer.from(piece, 'latin1').toString() : piece;
  }

  /** The inverse of `readable`. */
  raw(text: string): string {
    return this.#encoding === 'bytes' ? Buffer.from(text).toString('latin1') : text;
  }

  /** The bytes of a piece of `text`, as they were. */
  bytesOf(piece: string): Buffer {
    const bytes = Buffer.from(piece, this.#encoding === 'bytes' ? 'latin1' : 'utf16le');
    return this.#encoding === 'utf-16be' ? bytes.swap16() : bytes;
  }

  /** Lets go of the input, which would otherwise keep the process waiting for the end of a pipe. */
  close(): void {
    this.#chunks.return?.().catch(() => {});
  }

  #append(chunk: Buffer): void {
    this.bytesRead += chunk.length;
    const bytes = this.#undecoded.length > 0 ? Buffer.concat([this.#undecoded, chunk]) : chunk;
    if (this.#encoding) {
      this.text += this.#decode(bytes);
    } else if (bytes.length < longestSignature && !this.ended && !(bytes.length > 1 && bytes.includes('\n'))) {
      this.#undecoded = bytes;
    } else {
      refuseContainer(bytes);
      this.#encoding = encodingOf(bytes);
      const text = this.#decode(bytes);
      this.mark = text.startsWith(this.raw('\ufeff')) ? this.raw('\ufeff') : '';
      this.text = text.slice(this.mark.length);
      refuseBinary(this.text);
    }
  }

  #decode(bytes: Buffer): string {
    const whole = this.#encoding === 'bytes' ? bytes.length : bytes.length & ~1;
    this.#undecoded = bytes.subarray(whole);
    if (this.ended && whole < bytes.length) {
      throw new InputError(`The input starts as UTF-16 and ends in half a character. ${packedAdvice}`);
    }
    if (this.#encoding === 'bytes') return bytes.toString('latin1');
    const units = bytes.subarray(0, whole);
    return (this.#encoding === 'utf-16be' ? Buffer.from(units).swap16() : units).toString('utf16le');
  }
}

/** Without a byte-order mark, UTF-16 shows by the zero byte in its first character. */
function encodingOf([first, second]: Buffer): Encoding {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'bytes';
}

const packedAdvice = 'Give whole text in UTF-8 or UTF-16. IDs of 8 bytes each need --format uint64le or uint64be.';

function refuseBinary(start: string): void {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: no line of text has them
  if (/^[^\r\n]*[\x00-\x08]/.test(start)) throw new InputError(`The input is binary. ${packedAdvice}`);
}
