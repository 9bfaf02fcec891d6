// The parts in use of the packages that ship no types.
declare module 'flake-idgen' {
  export default class FlakeId {
    constructor(options: { id: number; epoch: number });
    next(): Buffer;
  }
}

declare module 'autocannon' {
  interface Options {
    url: string;
    connections: number;
    pipelining: number;
    /** Made in this order, over and over. */
    requests: { path: string }[];
    /** How many requests in all. */
    amount: number;
    /** In milliseconds. A run ends only at a sample. */
    sampleInt: number;
    verifyBody(body: string): boolean;
  }
  interface Result {
    errors: number;
    non2xx: number;
  }
  export default function autocannon(options: Options): Promise<Result>;
}
