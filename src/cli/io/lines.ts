import { TextDecoder } from 'node:util';

const longestLine = 65_536;
const lineEnd = /\r\n|\r|\n/;

/** Splits UTF-8 or UTF-16 text into lines, a batch for each chunk, in bounded memory. */
export async function* readLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  let lineCount = 0;
  let unfinished = '';
  let afterReturn = false;
  for await (const text of readText(chunks)) {
    if (text === '') continue;
    // A chunk may end between the two characters of one line ending.
    const lines = (unfinished + (afterReturn && text[0] === '\n' ? text.slice(1) : text)).split(lineEnd);
    afterReturn = text.endsWith('\r');
    const tooLong = lines.findIndex((line) => line.length > longestLine);
    if (tooLong >= 0) {
      yield lines.slice(0, tooLong);
      throw new Error(
        `line ${lineCount + tooLong + 1}: This line is longer than ${longestLine} characters, so reading stopped. Give text with one ID a line.`,
      );
    }
    unfinished = lines.pop() ?? '';
    lineCount += lines.length;
    yield lines;
  }
  if (unfinished !== '') yield [unfinished];
}

async function* readText(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  let start = Buffer.alloc(0);
  for await (const chunk of chunks) {
    if (decoder) {
      yield decoder.decode(chunk, { stream: true });
      continue;
    }
    start = Buffer.concat([start, chunk]);
    if (start.length < 2) continue;
    decoder = new TextDecoder(encodingOf(start));
    yield decoder.decode(start, { stream: true });
  }
  yield decoder ? decoder.decode() : start.toString();
}

/** Without a byte-order mark, UTF-16 shows by the zero byte in its first character. */
function encodingOf([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}
