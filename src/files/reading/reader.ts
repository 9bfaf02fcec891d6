// Holds text as bytes, so that it can be written back as it was. Separators, quotes and digits are ASCII in UTF-8 and
// in the 8-bit encodings alike, so only UTF-16 has to be decoded to find them.
import { isAscii } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { extensionOf, type Input, longestSignature, refuseContainer } from '../io/input.js';
import { InputError } from '../messages.js';

/** In bytes. An unclosed quote makes a row endless, and this limit stops the reading. */
export const longestRow = 8 * 1024 * 1024;
/** In one batch. */
export const mostRows = 16_384;
const shortText = 65_536;
// Room for the line feed after the text, and for a scan or a copy that takes whole words.
const slack = 8;
const byteOrderMark = Buffer.from('\ufeff');
const highByte = /[\x80-\xff]/;

export const packedAdvice = 'IDs of 8 bytes each need --format uint64le or uint64be.';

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
  readonly extension: string;
  /** Whether reading ahead is sure not to wait. */
  readonly isFile: boolean;
  readonly #chunks: AsyncIterator<Buffer>;
  #chardet: typeof import('chardet') | undefined;
  /** Turns an input in UTF-16 into the window's UTF-8. */
  #utf16: TextDecoder | undefined;
  /** Turns the window's bytes into text. */
  #decoder: TextDecoder | undefined;
  /** The window from `offset` on, with one character for each byte. */
  #cached: { offset: number; latin1: string; isAscii: boolean } | undefined;

  /** The caller opens a reader of text, and closes it even if that fails. */
  constructor(input: Pick<Input, 'name' | 'size' | 'read'>, isPacked = false) {
    this.extension = extensionOf(input.name);
    this.isFile = input.size !== undefined;
    this.#chunks = input.read(isPacked)[Symbol.asyncIterator]();
  }

  get length(): number {
    return this.end - this.start;
  }

  /** Everything up to `end`, with one character for each byte. */
  get latin1(): string {
    return this.bytes.toString('latin1', 0, this.end);
  }

  /** Reads far enough to know that the input is text. */
  async open(): Promise<void> {
    this.#chardet = await import('chardet');
    while (this.length < longestSignature && !/.\n/s.test(this.latin1) && (await this.more()));
    let opening: Buffer = Buffer.from(this.bytes.subarray(0, this.end));
    refuseContainer(opening);
    const encoding = this.#chardet.detect(opening.subarray(0, 4));
    if (encoding?.startsWith('UTF-16')) this.#utf16 = new TextDecoder(encoding, { fatal: true, ignoreBOM: true });
    opening = this.#asUtf8(opening);
    if (opening.subarray(0, byteOrderMark.length).equals(byteOrderMark)) {
      this.mark = '\ufeff';
      this.#decoder = new TextDecoder('utf-8', { ignoreBOM: true });
    }
    this.end = 0;
    this.#append(opening.subarray(Buffer.byteLength(this.mark)));
    // biome-ignore lint/suspicious/noControlCharactersInRegex: no line of text has them, but Hive separates with 1 to 3
    if (!/^[\r\n]*(?![\r\n])[^\r\n]*[\x00\x04-\x08]/.test(this.latin1)) return;
    throw new InputError(
      `The input is binary, or is UTF-32, or UTF-16 with no byte-order mark. Save text as UTF-8. ${packedAdvice}`,
    );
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
      this.#append(this.#asUtf8(done ? Buffer.alloc(0) : value));
    }
    return true;
  }

  drop(offset: number, nextLine: number): void {
    this.start = offset;
    this.line = nextLine;
  }

  /** A stretch of the window, as a person would read it. */
  textOf(start: number, end: number): string {
    if (!this.#cached || start < this.#cached.offset) {
      const bytes = this.bytes.subarray(start, this.end);
      this.#cached = { offset: start, latin1: bytes.toString('latin1'), isAscii: isAscii(bytes) };
    }
    // A slice of one long string costs a fraction of a string of its own.
    const { offset, latin1 } = this.#cached;
    const piece = latin1.slice(start - offset, end - offset);
    if (this.#cached.isAscii || !highByte.test(piece)) return piece;
    // The sample is this stretch, repeated, since chardet is sure of UTF-8 only from four letters beyond ASCII.
    this.#decoder ??= this.#decoderFor(
      Buffer.alloc(4096, piece.slice(Math.max(0, piece.search(highByte) - 200)), 'latin1'),
    );
    return this.#decoder.decode(this.bytes.subarray(start, end));
  }

  /** Bytes like the window's, in the input's own encoding. */
  encoded(bytes: Buffer): Buffer {
    if (!this.#utf16) return bytes;
    const units = Buffer.from(bytes.toString(), 'utf16le');
    return this.#utf16.encoding === 'utf-16be' ? units.swap16() : units;
  }

  /** Lets go of the input, which would otherwise keep the process waiting for the end of a pipe. */
  close(): void {
    this.#chunks.return?.().catch(() => {});
  }

  /** A line is too short to tell 8-bit encodings apart. chardet gives 10 to any other that it cannot rule out. */
  #decoderFor(sample: Buffer): TextDecoder {
    const matches = this.#chardet?.analyse(sample);
    const best = matches?.find(({ name, confidence }) => confidence > 10 && /^(?:UTF-8|Shift|EUC|GB|Big)/.test(name));
    return new TextDecoder(best?.name ?? 'windows-1252', { ignoreBOM: true });
  }

  #asUtf8(chunk: Buffer): Buffer {
    try {
      return this.#utf16 ? Buffer.from(this.#utf16.decode(chunk, { stream: !this.ended })) : chunk;
    } catch {
      throw new InputError('The input is UTF-16 with half a character in it. Copy or export the file again.');
    }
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
    this.#cached = undefined;
  }
}
