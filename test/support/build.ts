// Tests load dist/, so every run builds it first: of one file too, and each rerun while watching.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const script = fileURLToPath(new URL('../../build.config.js', import.meta.url));
const build = () => void execFileSync(process.execPath, [script], { stdio: 'inherit' });

export default function setup(project) {
  build();
  project.onTestsRerun(build);
}
