// `npm run build`. It writes three things to dist/:
//   - what `tsc` emits, a module for each source file. Tests load these, and only their types are packed;
//   - bundle/, the same code in a few unminified files, which load several times as fast. The package's entries;
//   - cjs/, the library's bundles as CommonJS, for loaders that cannot require an ES module, such as Jest's.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { rollup } from 'rollup';
import loadWabt from 'wabt';

const root = fileURLToPath(new URL('.', import.meta.url));
const dist = join(root, 'dist');

function filesIn(dir) {
  const entries = fs.existsSync(dir) ? fs.readdirSync(dir, { recursive: true }) : [];
  return entries.filter((path) => fs.statSync(join(dir, path)).isFile()).map((path) => path.replaceAll('\\', '/'));
}

/** The path and text of each file that tsc emits. */
function compile() {
  const tsc = join(dirname(createRequire(import.meta.url).resolve('typescript/package.json')), 'bin/tsc');
  const outDir = fs.mkdtempSync(join(tmpdir(), 'flakepool-build-'));
  process.on('exit', () => fs.rmSync(outDir, { recursive: true }));
  const { status } = spawnSync(process.execPath, [tsc, '--project', root, '--outDir', outDir], { stdio: 'inherit' });
  if (status !== 0) process.exit(1);
  return filesIn(outDir).map((path) => [path, fs.readFileSync(join(outDir, path), 'utf8')]);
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

/** One other character makes V8 decode and keep the whole file at two bytes a character, which slows every start. */
const toAscii = (code) => code.replace(/[^\0-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** Gives the path and text of each file of a bundle of `modules`, once for each of `outputs`. Packages stay outside. */
async function bundle(modules, input, ...outputs) {
  const fromMemory = {
    name: 'from-memory',
    resolveId(name, importer) {
      if (!importer) return name;
      return name.startsWith('.') && posix.join(posix.dirname(importer), name);
    },
    load: (path) => modules.get(path),
    resolveImportMeta: (_, { format }) =>
      format === 'cjs' ? "require('node:url').pathToFileURL(__filename).href" : null,
  };
  const treeshake = { moduleSideEffects: 'no-external' };
  const build = await rollup({ input, plugins: [fromMemory], treeshake, preserveEntrySignatures: 'strict' });
  const readable = { minifyInternalExports: false, hoistTransitiveImports: false, generatedCode: 'es2015' };
  const files = [];
  for (const { dir = 'bundle', ...output } of outputs) {
    const generated = await build.generate({ ...readable, ...output });
    files.push(...generated.output.map(({ fileName, code }) => [`${dir}/${fileName}`, toAscii(code)]));
  }
  return files;
}

/**
 * The thread's file is named for its text. Someone else's bundle may look for it where another release is installed,
 * and a thread that reads the shared memory differently could repeat IDs.
 */
async function bundleAll(compiled) {
  const modules = new Map(compiled);
  // CommonJS, since piscina calls require(), and Node 20 aborts if a thread is stopped while that loads an ES module.
  const threadOutput = { entryFileNames: '[name]-[hash].cjs', format: 'cjs' };
  const [thread] = await bundle(modules, 'pool/producer/producer-thread.js', threadOutput);
  const finder = 'pool/dispatcher/thread.js';
  const [before, after] = modules.get(finder).split('../producer/producer-thread.js');
  if (after === undefined) throw new Error(`${finder} no longer names the thread's file.`);
  modules.set(finder, `${before}../${thread[0]}${after}`);

  const entries = {
    index: 'index.js',
    layout: 'layout/index.js',
    generator: 'sequence/index.js',
    testing: 'testing/index.js',
  };
  // What two entries share goes in a file of its own, so that they have the same layouts and the same error class.
  // All that needs no Node is one file, since each further file slows every program's start.
  const shared = {
    manualChunks: { portable: [entries.generator] },
    chunkFileNames: ({ name }) => `shared-${name === 'portable' ? name : 'lease'}.js`,
  };
  const library = await bundle(modules, entries, shared, { ...shared, dir: 'cjs', format: 'cjs' });
  const commandLine = await bundle(modules, { cli: 'cli/main.js' }, { chunkFileNames: 'cli-[name].js' });
  return [thread, ...library, ...commandLine];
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

const compiled = [...compile(), ...(await assemble())];
const libraryTypes = compiled.filter(([path]) => path.endsWith('.d.ts') && !/^(cli|files|server)\//.test(path));
updateDist(
  new Map([
    ...compiled,
    ...(await bundleAll(compiled)),
    ...libraryTypes.map(([path, text]) => [`cjs/${path}`, text]),
    ['cjs/package.json', '{ "type": "commonjs" }\n'],
  ]),
);
