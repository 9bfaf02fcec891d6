// A command's help declares its flags: each starts a line, and two spaces come before its meaning.
import { type ParseArgsConfig, parseArgs } from 'node:util';
import { checkInteger, invalidOption, show } from '../checks.js';

/** Each flag of a help, such as `-o, --output FILE` or `--fill`. */
type Usages<Help, Found = never> = Help extends `${string}\n  -${infer Usage}  ${infer Rest}`
  ? Usages<Rest, Found | `-${Usage}`>
  : Found;
type NameOf<Usage> = `${Usage & string} ` extends `${string}--${infer Name} ${string}` ? Name : never;
type ValueOf<Usage> = Usage extends `${string}=VALUE`
  ? string[]
  : Usage extends `${string}--${string} ${string}`
    ? string
    : boolean;

export type FlagValues<Help extends string> = { [Usage in Usages<`\n${Help}`> as NameOf<Usage>]?: ValueOf<Usage> };

/** For `parseArgs`. A flag that takes NAME=VALUE can be repeated. */
export function flagsIn(help: string): NonNullable<ParseArgsConfig['options']> {
  const flags = [...help.matchAll(/^ {2}(?:-(.), )?--(\S+) (\S*)/gm)].map(([, short, name, value]) => [
    name,
    { type: value ? 'string' : 'boolean', multiple: value.endsWith('=VALUE'), ...(short && { short }) },
  ]);
  return Object.fromEntries(flags);
}

const negativeNumber = /^-\d/;

/** Parses a command's arguments. The checks are made here because those of `parseArgs` speak to programmers. */
export function parseFlags<Help extends string>(
  command: string,
  args: string[],
  help: Help,
  mostPositionals = 0,
): { values: FlagValues<Help>; positionals: string[] } {
  const wrong = (problem: string) => invalidOption(`${problem}. See flakepool ${command} --help.`);
  const flags = flagsIn(help);
  const { values, tokens } = parseArgs({ args, options: flags, strict: false, tokens: true });
  const positionals = new Map<number, string>();
  for (const token of tokens) {
    if (token.kind === 'option-terminator') continue;
    if (token.kind === 'positional' || negativeNumber.test(args[token.index])) {
      positionals.set(token.index, args[token.index]);
    } else if (!Object.hasOwn(flags, token.name)) {
      throw wrong(`${command} has no option ${show(token.rawName)}`);
    } else if (flags[token.name].type === 'boolean') {
      if (token.value !== undefined) throw wrong(`${token.rawName} takes no value`);
    } else if (!token.value || (!token.inlineValue && /^-\D/.test(token.value))) {
      throw wrong(`${token.rawName} needs a value`);
    }
  }
  const found = [...positionals.values()];
  if (found.length > mostPositionals) throw wrong(`${command} does not expect ${show(found[mostPositionals])}`);
  return { values: values as FlagValues<Help>, positionals: found };
}

/** Reads 1000000, 1_000_000 or 1e6. */
export function integerFlag(name: string, text: string, min: number, max: number): number {
  const value = /^\d+(_\d+)*(e\d+)?$/i.test(text) ? Number(text.replaceAll('_', '')) : Number.NaN;
  return checkInteger(name, value >= min && value <= max ? value : text, min, max);
}
