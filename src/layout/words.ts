// Where the two 32-bit words of an ID lie in a typed array over its bytes.
export const littleEndian = new Uint8Array(Uint16Array.of(1).buffer)[0] === 1;
export const lowWord = littleEndian ? 0 : 1;
export const highWord = 1 - lowWord;
