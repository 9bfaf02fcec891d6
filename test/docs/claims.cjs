// Preloaded into a sample. Each of its `// => value` lines has been rewritten into a call of `claim`.
const { appendFileSync } = require('node:fs');
const { inspect } = require('node:util');

globalThis.claim = (line, value) => {
  const shown = inspect(value, { breakLength: Number.POSITIVE_INFINITY, compact: true, depth: 5 });
  appendFileSync(process.env.CLAIMS_FILE, `${line}: ${shown}\n`);
  return value;
};
