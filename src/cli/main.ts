#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { invalidOption, show, withoutLogin } from '../checks.js';
import { FlakepoolError, messageOf } from '../errors.js';
import { print, ReaderGone, tell } from '../files/io/output.js';
import { InputError } from '../files/messages.js';

/** What a command's module exports. `run` may set the exit code. ERR_INVALID_OPTION means wrong usage. */
interface Command {
  help: string;
  run(args: string[]): Promise<void>;
}

// Loaded on demand, so that reading IDs does not pay for threads or a server.
const commands: Record<string, { summary: string; load(): Promise<Command> }> = {
  generate: { summary: 'mint IDs to standard output or a file', load: () => import('./commands/generate.js') },
  stamp: { summary: 'add a column of IDs to CSV or JSON Lines', load: () => import('./commands/stamp.js') },
  verify: { summary: 'check files of IDs for duplicates', load: () => import('./commands/verify.js') },
  decode: { summary: 'show the time and fields of IDs', load: () => import('./commands/decode.js') },
  range: { summary: 'give the lowest and highest ID of a span of time', load: () => import('./commands/range.js') },
  leases: { summary: 'show who holds which worker IDs, or clear a lease', load: () => import('./commands/leases.js') },
  sql: { summary: 'print a script that lets PostgreSQL mint IDs', load: () => import('./commands/sql.js') },
  serve: { summary: 'hand out IDs over HTTP', load: () => import('./commands/serve.js') },
};

const help = `Usage: flakepool COMMAND [options]

Mints and reads Snowflake IDs.

Commands:
${Object.entries(commands)
  .map(([name, { summary }]) => `  ${name.padEnd(10)}${summary}`)
  .join('\n')}

Options:
  -h, --help     show this help, or a command's: flakepool COMMAND --help
  -v, --version  show the version

Exit codes: 0 for success, 1 for a failure, 2 for wrong usage.
`;

function load(name: string): Promise<Command> {
  if (Object.hasOwn(commands, name)) return commands[name].load();
  throw invalidOption(`${show(name)} is not a command. Start with one of ${Object.keys(commands).join(', ')}.`);
}

function version(): string {
  return JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')).version;
}

async function main(args: string[]): Promise<void> {
  if (args.length === 0) {
    process.stderr.write(help);
    process.exitCode = 2;
    return;
  }
  const [name, ...rest] = args;
  const flags = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  if (['help', '--help', '-h'].includes(name)) return print(rest.length > 0 ? (await load(rest[0])).help : help);
  if (flags.includes('--version') || flags.includes('-v')) return print(`${version()}\n`);
  const command = await load(name);
  return flags.includes('--help') || flags.includes('-h') ? print(command.help) : command.run(rest);
}

/** Every user of the machine can read a process's arguments. A title is written over them. */
function hidePasswords(args: string[]): void {
  const shown = args.map(withoutLogin).join(' ');
  if (shown !== args.join(' ')) process.title = `flakepool ${shown}`;
}

function report(error: unknown): void {
  // As after `| head`: the reader has all that it wants. An exit code that is set already stands.
  if (error instanceof ReaderGone) return;
  const code = error instanceof FlakepoolError || error instanceof InputError ? error.code : undefined;
  const wrongUsage = code === 'ERR_INVALID_OPTION';
  const message = messageOf(error).replace(/\s*\n\s*/g, ' ');
  tell(code && !wrongUsage ? `${message} (${code})` : message);
  process.exitCode = wrongUsage ? 2 : 1;
}

// With standard error closed there is nobody left to tell, and the exit code still counts.
process.stderr.on('error', () => {});
const args = process.argv.slice(2);
hidePasswords(args);
await main(args).catch(report);
