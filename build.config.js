// `npm run build`. Plain `tsc` makes the ES modules, which are all that Node loads. This adds dist/cjs, a CommonJS
// copy for loaders that cannot require an ES module, such as Jest's.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { transformSync } from 'esbuild';
import loadWabt from 'wabt';

const root = fileURLToPath(new URL('.', import.meta.url));
const dist = join(root, 'dist');
const commandLineOnly = /^(cli|server)\//;

function filesIn(dir) {
  const entries = fs.existsSync(dir) ? fs.readdirSync(dir, { recursive: true }) : [];
  return entries.filter((path) => fs.statSync(join(dir, path)).isFile()).map((path) => path.replaceAll('\\', '/'));
}

/** The text of each file that tsc emits, by path. */
function compile() {
  const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc');
  const outDir = fs.mkdtempSync(join(tmpdir(), 'flakepool-build-'));
  process.on('exit', () => fs.rmSync(outDir, { recursive: true }));
  const { status } = spawnSync(process.execPath, [tsc, '--project', root, '--outDir', outDir], { stdio: 'inherit' });
  if (status !== 0) process.exit(1);
  return new Map(filesIn(outDir).map((path) => [path, fs.readFileSync(join(outDir, path), 'utf8')]));
}

/** Each NAME.wat becomes the module NAME.wat.js, whose default export is its bytes. */
async function assemble() {
  const wabt = await loadWabt();
  const paths = filesIn(join(root, 'src')).filter((path) => path.endsWith('.wat'));
  return paths.map((path) => {
    const features = { threads: true };
    const module = wabt.parseWat(`src/${path}`, fs.readFileSync(join(root, 'src', path), 'utf8'), features);
    module.validate(features);
    const bytes = module.toBinary({}).buffer.join(', ');
    return [`${path}.js`, `// Compiled from src/${path}.\nexport default new Uint8Array([${bytes}]);\n`];
  });
}

/** `import.meta.url` stays that of the original, so that threads load the ES modules. */
function toCommonJs(path, text) {
  const original = `${'../'.repeat(path.split('/').length)}${path}`;
  const url = `const originalUrl = new URL('${original}', require('node:url').pathToFileURL(__filename)).href;`;
  const banner = `'use strict';${text.includes('import.meta.url') ? `\n${url}` : ''}`;
  const define = { 'import.meta.url': 'originalUrl' };
  return transformSync(text, { format: 'cjs', platform: 'node', target: 'node20', banner, define }).code;
}

/** Touches only what has changed: `npx flakepool` in a checkout builds, and another one may be running. */
function updateDist(files) {
  for (const path of filesIn(dist)) if (!files.has(path)) fs.rmSync(join(dist, path));
  for (const [path, text] of files) {
    const target = join(dist, path);
    fs.mkdirSync(dirname(target), { recursive: true });
    if (!fs.existsSync(target) || fs.readFileSync(target, 'utf8') !== text) fs.writeFileSync(target, text);
    if (text.startsWith('#!')) fs.chmodSync(target, 0o755);
  }
}

const files = new Map([...compile(), ...(await assemble())]);
for (const [path, text] of [...files]) {
  if (!commandLineOnly.test(path)) files.set(`cjs/${path}`, path.endsWith('.js') ? toCommonJs(path, text) : text);
}
files.set('cjs/package.json', '{ "type": "commonjs" }\n');
updateDist(files);
