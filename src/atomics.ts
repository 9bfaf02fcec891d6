// Whole numbers of up to 53 bits in shared 64-bit cells.

export function loadNumber(cells: BigInt64Array, index: number): number {
  return Number(Atomics.load(cells, index));
}

export function storeNumber(cells: BigInt64Array, index: number, value: number): void {
  Atomics.store(cells, index, BigInt(value));
}

/** Makes the cell at least `value`, and says whether this call raised it. It retries only after another's success. */
export function raiseNumber(cells: BigInt64Array, index: number, value: number): boolean {
  const wanted = BigInt(value);
  for (let seen = Atomics.load(cells, index); seen < wanted; ) {
    const found = Atomics.compareExchange(cells, index, seen, wanted);
    if (found === seen) return true;
    seen = found;
  }
  return false;
}
