/** Constant text, padded to whole words so that it is copied four bytes at a time. */
export interface Label {
  words: Int32Array;
  length: number;
}

export function labelOf(text: string): Label {
  const length = Buffer.byteLength(text);
  const bytes = Buffer.from(`${text}   `);
  return { words: Int32Array.from({ length: bytes.length >> 2 }, (_, index) => bytes.readInt32LE(4 * index)), length };
}

/** Gives the offset after the label. It may spill three bytes beyond that, which the next write covers. */
export function writeLabel(view: DataView, at: number, { words, length }: Label): number {
  for (let index = 0; 4 * index < length; index++) view.setInt32(at + 4 * index, words[index], true);
  return at + length;
}
