import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { defineIdType } from '../../dist/layout/index.js';
import { codeUnder } from '../docs/pages.js';
import { run } from '../support/process.js';
import { seeded } from '../support/random.js';
import { randomId } from './samples.js';

const python = ['python3', '/usr/bin/python3'].find(
  (path) => spawnSync(path, ['-c', 'import cryptography']).status === 0,
);
if (!python) process.stderr.write('Skipping the Python test: it needs python3 with the package cryptography.\n');

test.skipIf(!python)("the manual's Python reads opaque IDs, and refuses what parse does", async () => {
  const random = seeded(1);
  const cases = Array.from({ length: 300 }, (_, index) => {
    const key = Buffer.from(Array.from({ length: 32 }, () => random.between(0, 255)));
    const prefix = random.pick(['u', 'usr', 'api_key']);
    const id = index === 0 ? 2n ** 63n - 1n : randomId(random, 63);
    const text = defineIdType(prefix, { keys: [key] }).format(id);
    const changed = text.slice(0, -1) + (text.endsWith('0') ? '1' : '0');
    const wrong = [changed, text.toUpperCase(), `${text}\n`, `${prefix}_z${text.slice(-25)}`];
    return { key: key.toString('hex'), prefix, texts: [text, ...wrong], answers: [`${id}`, ...wrong.map(() => 'no')] };
  });
  const program = `${codeUnder('docs/public-ids.md', 'The format')}
import json, sys
for case in json.load(sys.stdin):
    for text in case["texts"]:
        try:
            print(parse_opaque(text, case["prefix"], bytes.fromhex(case["key"])))
        except ValueError:
            print("no")`;
  const { stdout, stderr } = await run(python, ['-c', program], { input: JSON.stringify(cases) });
  expect(stdout.trim().split('\n'), stderr).toEqual(cases.flatMap(({ answers }) => answers));
});
