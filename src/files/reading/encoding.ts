// Turns an input's bytes into text, and back. Libraries name the encoding, and their answer is taken as it is.
import { createRequire } from 'node:module';
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { InputError } from '../messages.js';

const require = createRequire(import.meta.url);

export class Encoding {
  readonly mark: string;
  readonly isUtf16: boolean;
  readonly #marked: string | null;
  #decoder: InstanceType<typeof TextDecoder> | undefined;

  constructor(opening: Buffer) {
    this.#marked = getBOMEncoding(opening);
    this.mark = this.#marked ? '\ufeff' : '';
    this.isUtf16 = this.#marked?.startsWith('utf-16') === true;
  }

  /** For an input in UTF-16, which is scanned as UTF-8. */
  async *utf8Of(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    const decoder = new TextDecoder(String(this.#marked), { fatal: true, ignoreBOM: true });
    try {
      for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
      decoder.decode();
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      throw new InputError('The input is UTF-16 with half a character in it. Copy or export the file again.');
    }
  }

  /** Scanned bytes, in the input's own encoding. */
  encode(bytes: Buffer): Buffer {
    if (!this.isUtf16) return bytes;
    const units = Buffer.from(bytes.toString(), 'utf16le');
    return this.#marked === 'utf-16be' ? units.swap16() : units;
  }

  /** For scanned bytes beyond ASCII. In an input with no mark, the first that are asked for decide. */
  decode(bytes: Buffer): string {
    if (this.#marked) return bytes.toString();
    this.#decoder ??= new TextDecoder(encodingOf(bytes), { ignoreBOM: true });
    return this.#decoder.decode(bytes);
  }
}

function encodingOf(bytes: Buffer): string {
  // Loaded only now, since its tables take 0.1 s and 55 MB.
  const { detect }: typeof import('jschardet') = require('jschardet');
  // A column's name is too short to tell further encodings apart.
  const { encoding, mimeType } = detect(bytes, { detectEncodings: ['utf-8', 'windows-1252'] });
  if (encoding) return encoding;
  throw new InputError(`The input holds ${mimeType}, which is no text. Save it as UTF-8.`);
}
