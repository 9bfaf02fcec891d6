// Typed IDs as text, and typeid-js doing the same jobs.
import { createGenerator, defineIdType } from 'flakepool';
import { fromString, typeidUnboxed } from 'typeid-js';
import { perBatch, type Source, singles, strings } from './source.js';

const types = {
  plain: () => defineIdType('usr'),
  opaque: () => defineIdType('usr', { keys: [Buffer.alloc(32, 1)] }),
};

type Form = keyof typeof types;

function cycling<Value>(make: () => Value): () => Value {
  const stock = Array.from({ length: perBatch }, make);
  let position = 0;
  return () => {
    position = (position + 1) & (perBatch - 1);
    return stock[position];
  };
}

/** Through JSON, as a server gets them: in one piece, not joined from parts. */
const received = (make: () => string) => cycling((): string => JSON.parse(JSON.stringify(make())));

export const url = import.meta.url;

export const sources = {
  format(form: Form): Source {
    const { format } = types[form]();
    const nextId = cycling(createGenerator({ workerId: 0 }).next);
    return strings(() => format(nextId()));
  },
  parse(form: Form): Source {
    const { format, parse } = types[form]();
    const { next } = createGenerator({ workerId: 0 });
    const nextText = received(() => format(next()));
    return singles(() => parse(nextText()));
  },
  typeidMaking: () => strings(() => typeidUnboxed('usr')),
  typeidParsing(): Source {
    const nextText = received(() => typeidUnboxed('usr'));
    return strings(() => fromString(nextText(), 'usr'));
  },
};
