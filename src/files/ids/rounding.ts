// Notices a column of IDs that went through a spreadsheet or a floating-point number.

const spreadsheetDigits = 15;
// About one sound ID in 100 is also how JavaScript prints a double.
const zerosOfDouble = 2;

// In final zeros of all the IDs. Sound IDs reach the first once in 10,000 times, and the second once in 10^8.
const likelyZeros = 4;
const sureZeros = 8;

export interface Damage {
  message: string;
  isSure: boolean;
}

export class Rounding {
  #count = 0;
  /** The fewest zeros that an ID has after its fifteenth digit, while every ID has only zeros there. */
  #zeros = Number.POSITIVE_INFINITY;
  #allDoubles = true;

  /** False once some ID has shown that the column is sound. */
  get isPossible(): boolean {
    return this.#zeros > 0 || this.#allDoubles;
  }

  add(id: bigint): void {
    const text = id.toString();
    const tail = text.slice(spreadsheetDigits);
    // The first ID of a tick is round if its time is, as in a backfill of dates, and so is no evidence.
    if (id % 4096n !== 0n) this.#count++;
    this.#zeros = /^0*$/.test(tail) ? Math.min(this.#zeros, tail.length) : 0;
    this.#allDoubles &&= id >= 10n ** 17n && String(Number(id)) === text;
  }

  damage(): Damage | undefined {
    const bySpreadsheet = this.#count > 0 ? this.#zeros * this.#count : 0;
    const zeros = Math.max(bySpreadsheet, this.#allDoubles ? zerosOfDouble * (this.#count - 1) : 0);
    if (zeros < likelyZeros) return undefined;
    const cause =
      bySpreadsheet >= likelyZeros
        ? `ends in ${'0'.repeat(this.#zeros)}, as after a spreadsheet`
        : 'is rounded, as after JSON.parse or another floating-point number';
    const message = `Every ID ${cause}, so the low digits were lost. Go back to the source, and keep the IDs as text.`;
    return { message, isSure: zeros >= sureZeros };
  }
}
