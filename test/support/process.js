import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const cliPath = fileURLToPath(new URL('../../dist/bundle/cli.js', import.meta.url));

/** Starts a program. `done` resolves, never rejects, with its exit and all that it printed. */
export function start(command, args, { input, env, ...options } = {}) {
  const child = spawn(command, args, {
    cwd: root,
    timeout: 55_000,
    killSignal: 'SIGKILL',
    ...options,
    env: { ...process.env, ...env },
  });
  const out = [];
  const err = [];
  child.stdout?.on('data', (chunk) => out.push(chunk));
  child.stderr?.on('data', (chunk) => err.push(chunk));
  // The program may stop reading before the input ends.
  child.stdin?.on('error', () => {});
  child.stdin?.end(input);
  const done = new Promise((resolve) => {
    child.on('error', (error) => err.push(Buffer.from(error.message)));
    child.on('close', (code, signal) => {
      const bytes = Buffer.concat(out);
      resolve({ code, signal, bytes, stdout: bytes.toString(), stderr: Buffer.concat(err).toString() });
    });
  });
  return { child, done };
}

export const run = (command, args, options) => start(command, args, options).done;
export const runCli = (args, options) => run(process.execPath, [cliPath, ...args], options);

/** Runs an ES module given as text. It can import 'flakepool'. */
export const runScript = (source, options) => run(process.execPath, ['--input-type=module', '-e', source], options);
