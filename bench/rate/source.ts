// A source of IDs as the timing loop sees it, and the one way in which single IDs are consumed.

export interface Source {
  /** `draw` overwrites all of it. */
  readonly batch: BigUint64Array | string[];
  draw(): void;
  close?(): Promise<void>;
}

export const singlesPerBatch = 4096;
export const defaultBatchSize = 65_536;

/** Results are left here, so that the compiler must make each one, as it must for a caller that passes it on. */
const sink = { id: 0n, characters: 0 };

export function singles(next: () => bigint): Source {
  const batch = new BigUint64Array(singlesPerBatch);
  function draw(): void {
    for (let index = 0; index < singlesPerBatch; index++) {
      const id = next();
      sink.id = id;
      batch[index] = id;
    }
  }
  return { batch, draw };
}

export function strings(next: () => string): Source {
  const batch = new Array<string>(singlesPerBatch).fill('');
  function draw(): void {
    for (let index = 0; index < singlesPerBatch; index++) {
      const text = next();
      // V8 puts off joining a string's parts until it is read. That work belongs to the row.
      sink.characters ^= text.charCodeAt(0);
      batch[index] = text;
    }
  }
  return { batch, draw };
}

/** Small arrays are filled side by side, so that the timing loop's own cost does not grow as they shrink. */
export function batches(fill: (ids: BigUint64Array) => unknown, size = defaultBatchSize): Source {
  const partCount = Math.ceil(singlesPerBatch / size);
  const batch = new BigUint64Array(partCount * size);
  const parts = Array.from({ length: partCount }, (_, index) => batch.subarray(index * size, (index + 1) * size));
  function draw(): void {
    for (const part of parts) fill(part);
  }
  return { batch, draw };
}
