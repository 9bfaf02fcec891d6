// `npm run extras`: installs what only the slow tests and the benchmarks need, unless it is there already.
// Each package is then linked into the checkout's node_modules, where tests, benchmarks and examples all find it.
import { execSync } from 'node:child_process';
import fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const extras = fileURLToPath(new URL('.', import.meta.url));
const checkout = dirname(extras);
const readJson = (path) => (fs.existsSync(path) ? JSON.parse(fs.readFileSync(path, 'utf8')) : {});

const { packages } = readJson(join(extras, 'package-lock.json'));
const paths = Object.keys(packages[''].devDependencies).map((name) => `node_modules/${name}`);
const required = Object.keys(packages).filter((path) => path !== '' && !packages[path].optional);
const isIn = (dir, path) => readJson(join(dir, path, 'package.json')).version === packages[path].version;

function link(path) {
  const from = join(checkout, path);
  fs.rmSync(from, { recursive: true, force: true });
  fs.mkdirSync(dirname(from), { recursive: true });
  fs.symlinkSync(relative(dirname(from), join(extras, path)), from);
}

if (!required.every((path) => isIn(extras, path))) {
  // The tests need nothing that an install script makes, and Prisma's would download its engines.
  execSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', { cwd: extras, stdio: ['ignore', 2, 2] });
}
for (const path of paths.filter((path) => !isIn(checkout, path))) {
  for (const program of Object.keys(packages[path].bin ?? {})) link(`node_modules/.bin/${program}`);
  link(path);
}
