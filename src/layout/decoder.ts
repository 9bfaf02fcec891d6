// Splits an ID into its fields.
import { type Geometry, lastDatedTickOf, shiftOf, widthOf } from './geometry.js';
import { checkId, type IdInput, invalidId } from './text.js';
import { highWord, lowWord, splitId, WordField } from './words.js';

export function fieldOf(geometry: Geometry, name: string): WordField {
  return new WordField(shiftOf(geometry, name), geometry.bits[name]);
}

export function decoderOf(geometry: Geometry): (id: IdInput) => Record<string, number> {
  const { epoch, tickMs } = geometry;
  const names = Object.keys(geometry.bits);
  const fields = names.map((name) => fieldOf(geometry, name));
  const tickField = fieldOf(geometry, 'timestamp');
  const lastTick = lastDatedTickOf(geometry);
  const width = widthOf(geometry.bits);
  const idLimit = 1n << BigInt(width);
  const assemble = assemblerOf(names, fields);

  return (id) => {
    const value = typeof id === 'bigint' && id >= 0n && id < idLimit ? id : checkWidth(checkId(id), width);
    const words = splitId(value);
    const tick = tickField.read(words[highWord], words[lowWord]);
    if (tick > lastTick) {
      throw invalidId(`The ID ${value} has a time later than a Date can hold. Check which layout it was made with.`);
    }
    return assemble(epoch + tick * tickMs, words[highWord], words[lowWord]);
  };
}

function checkWidth(id: bigint, width: number): bigint {
  if (id >> BigInt(width) === 0n) return id;
  throw invalidId(
    `The ID ${id} has ${id.toString(2).length} bits, wider than the layout's ${width}. Check which layout it was made with.`,
  );
}

type Assembler = (timestamp: number, high: number, low: number) => Record<string, number>;

/** Storing by a computed name costs more than the rest of decoding, so the usual sets of fields are written out. */
function assemblerOf(names: string[], fields: WordField[]): Assembler {
  const [, second, third, fourth] = fields;
  switch (names.join()) {
    case 'timestamp,worker,sequence':
      return (timestamp, high, low) => ({ timestamp, worker: second.read(high, low), sequence: third.read(high, low) });
    case 'timestamp,datacenter,worker,sequence':
      return (timestamp, high, low) => ({
        timestamp,
        datacenter: second.read(high, low),
        worker: third.read(high, low),
        sequence: fourth.read(high, low),
      });
    case 'timestamp,worker,process,sequence':
      return (timestamp, high, low) => ({
        timestamp,
        worker: second.read(high, low),
        process: third.read(high, low),
        sequence: fourth.read(high, low),
      });
    default:
      return (timestamp, high, low) => {
        const parts: Record<string, number> = {};
        for (let index = 0; index < names.length; index++) parts[names[index]] = fields[index].read(high, low);
        parts.timestamp = timestamp;
        return parts;
      };
  }
}
