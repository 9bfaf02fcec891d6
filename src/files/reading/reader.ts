// Holds text as bytes, so that it can be written back as it was. Separators, quotes and digits are ASCII in UTF-8 and
// in the 8-bit encodings alike, so only UTF-16 has to be decoded to find them.
import { isAscii } from 'node:buffer';
import { orAbort } from '../../abort.js';
import { type Input, longestSignature, readFailure, refuseContainer } from '../io/input.js';
import { InputError } from '../messages.js';
import { Encoding } from './encoding.js';

/** In bytes. An unclosed quote makes a row endless, and this limit stops the reading. */
export const longestRow = 8 * 1024 * 1024;
/** In one batch. */
export const mostRows = 16_384;
const shortText = 65_536;
// Room for the line feed after the text, and for a scan or a copy that takes whole words.
const slack = 8;
const gzipSignature = '\x1f\x8b\x08';
const beyondAscii = /[\x80-\xff][ -\xff]*/g;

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
  /** Its byte-order mark is no part of the window. */
  encoding = new Encoding(this.bytes);
  ended = false;
  /** Before unpacking. */
  bytesRead = 0;
  readonly input: Input;
  readonly #signal: AbortSignal;
  readonly #source: ReturnType<Input['read']>;
  #chunks = this.#counted();
  /** The window from `offset` on, with one character for each byte. */
  #cached: { offset: number; latin1: string; isAscii: boolean } | undefined;

  /** The caller opens a reader, and closes it even if that fails. */
  constructor(input: Input, signal: AbortSignal = new AbortController().signal) {
    this.input = input;
    this.#signal = signal;
    this.#source = input.read();
  }

  get length(): number {
    return this.end - this.start;
  }

  /** Everything up to `end`, with one character for each byte. */
  get latin1(): string {
    return this.bytes.toString('latin1', 0, this.end);
  }

  /** Unpacks gzip. Unless the input holds packed IDs, this also makes sure that it is text. */
  async open(isPacked = false): Promise<void> {
    await this.#readOpening();
    // A failed export may leave too little to go by, and must not pass for one with no rows.
    const isCutOff = /\.gz$/i.test(this.input.name) && gzipSignature.startsWith(this.latin1);
    if (isCutOff || this.latin1.startsWith(gzipSignature)) {
      const { gunzipped, inflates } = await import('../io/gzip.js');
      // A packed ID can start with any bytes.
      if (isCutOff || !isPacked || inflates(this.bytes.subarray(0, this.end))) await this.#convert(gunzipped);
    }
    if (isPacked) return;
    refuseContainer(this.bytes);
    this.encoding = new Encoding(this.bytes);
    if (this.encoding.isUtf16) await this.#convert((chunks) => this.encoding.utf8Of(chunks));
    this.start = Buffer.byteLength(this.encoding.mark);
    this.#append(Buffer.alloc(0));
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
      const { done = false, value = Buffer.alloc(0) } = await orAbort(this.#chunks.next(), this.#signal);
      this.ended = done;
      this.#append(value);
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
    if (this.#cached.isAscii) return piece;
    return piece.replace(beyondAscii, (run) => this.encoding.decode(Buffer.from(run, 'latin1')));
  }

  /** Lets go of the input, which would otherwise keep the process waiting for the end of a pipe. */
  close(): void {
    if ('destroy' in this.#source) this.#source.destroy();
    else this.#source.return(undefined);
  }

  async *#counted(): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of this.#source) {
        this.bytesRead += chunk.length;
        yield chunk;
      }
    } catch (error) {
      throw readFailure(this.input.name, error);
    }
  }

  async #readOpening(): Promise<void> {
    while (this.length < longestSignature && !/.\n/s.test(this.latin1) && (await this.more()));
  }

  /** Starts again, with the whole input going through `convert`. */
  #convert(convert: (chunks: AsyncGenerator<Buffer>) => AsyncGenerator<Buffer>): Promise<void> {
    async function* all(opening: Buffer, rest: AsyncGenerator<Buffer>): AsyncGenerator<Buffer> {
      yield opening;
      yield* rest;
    }
    this.#chunks = convert(all(Buffer.from(this.latin1, 'latin1'), this.#chunks));
    this.end = 0;
    this.ended = false;
    return this.#readOpening();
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
