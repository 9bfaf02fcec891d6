// The other libraries, each called in the fastest way that its README shows.
import { ceilingOf, epoch } from '../check.js';
import { type Opened, perBatch, type Source, singles, strings } from './source.js';

type Next = () => bigint;

/** Each resolves to a function that makes the generator of one worker ID. */
const bigintPeers = {
  async '@sapphire/snowflake'() {
    const { Snowflake } = await import('@sapphire/snowflake');
    return (workerId: number): Next => {
      const generator = new Snowflake(epoch);
      generator.workerId = workerId;
      return () => generator.generate();
    };
  },
  async snowyflake() {
    const { Snowyflake } = await import('snowyflake');
    return (workerId: number): Next => {
      const generator = new Snowyflake({ workerId: BigInt(workerId), epoch: BigInt(epoch) });
      return () => generator.nextId();
    };
  },
  async 'snowflake-uuid'() {
    const { Worker } = await import('snowflake-uuid');
    return (workerId: number): Next => {
      const generator = new Worker(workerId, 0, { epoch });
      return () => generator.nextId();
    };
  },
  async 'nodejs-snowflake'() {
    const { Snowflake } = await import('nodejs-snowflake');
    return (workerId: number): Next => {
      const generator = new Snowflake({ custom_epoch: epoch, instance_id: workerId });
      return () => generator.getUniqueID() as bigint;
    };
  },
};

export type PeerName = keyof typeof bigintPeers | 'flake-idgen';

export const peerNames = ['flake-idgen', ...Object.keys(bigintPeers)] as PeerName[];

export const url = import.meta.url;

export const sources = {
  async peer({ name, workerIds }: { name: PeerName; workerIds: number }): Promise<Opened> {
    const source =
      name === 'flake-idgen' ? await openFlakeIdgen(workerIds) : singles(inTurn(workerIds, await bigintPeers[name]()));
    return { ...source, ceiling: ceilingOf(workerIds, name === 'nodejs-snowflake' ? 10 : 12), isPeer: true };
  },
  async bestPeerAsText(): Promise<Opened> {
    const next = (await bigintPeers['snowflake-uuid']())(0);
    return { ...strings(() => next().toString()), ceiling: ceilingOf(1), isPeer: true };
  },
};

/** It gives Buffers, and is not charged for making bigints of them. */
async function openFlakeIdgen(workerIds: number): Promise<Source> {
  const { default: FlakeId } = await import('flake-idgen');
  const next = inTurn(workerIds, (id) => {
    const generator = new FlakeId({ id, epoch });
    // It throws when a millisecond is spent. Asking again beats its callback form, which sleeps on a timer.
    return () => {
      for (;;) {
        try {
          return generator.next();
        } catch (error) {
          if (!(error as Error).message.startsWith('Sequence exceeded')) throw error;
        }
      }
    };
  });
  const batch = new BigUint64Array(perBatch);
  const view = new DataView(batch.buffer);
  function draw(): void {
    for (let offset = 0; offset < view.byteLength; offset += 8) {
      const bytes = next();
      view.setInt32(offset, bytes.readInt32BE(4), true);
      view.setInt32(offset + 4, bytes.readInt32BE(0), true);
    }
  }
  return { batch, draw };
}

/** No peer holds several worker IDs, so one generator for each takes its turn. */
function inTurn<Id>(workerIds: number, generatorOf: (workerId: number) => () => Id): () => Id {
  const generators = Array.from({ length: workerIds }, (_, workerId) => generatorOf(workerId));
  if (workerIds === 1) return generators[0];
  let turn = 0;
  return () => {
    turn = turn + 1 === workerIds ? 0 : turn + 1;
    return generators[turn]();
  };
}
