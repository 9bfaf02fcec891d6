import { parseArgs } from 'node:util';
import { checkInteger, invalidOption, show } from '../checks.js';

type Flags = Record<string, { type: 'string' | 'boolean'; short?: string; multiple?: boolean }>;

export type FlagValues<Known extends Flags> = {
  [Name in keyof Known]?: Known[Name] extends { type: 'boolean' }
    ? boolean
    : Known[Name] extends { multiple: true }
      ? string[]
      : string;
};

const negativeNumber = /^-\d/;

/** Parses a command's arguments. The checks are made here because those of `parseArgs` speak to programmers. */
export function parseFlags<Known extends Flags>(
  command: string,
  args: string[],
  flags: Known,
  mostPositionals = 0,
): { values: FlagValues<Known>; positionals: string[] } {
  const wrong = (problem: string) => invalidOption(`${problem}. See flakepool ${command} --help.`);
  const { values, tokens } = parseArgs({ args, options: flags as Flags, strict: false, tokens: true });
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
  return { values: values as FlagValues<Known>, positionals: found };
}

/** Reads 1000000, 1_000_000 or 1e6. */
export function integerFlag(name: string, text: string, min: number, max: number): number {
  const value = /^\d+(_\d+)*(e\d+)?$/i.test(text) ? Number(text.replaceAll('_', '')) : Number.NaN;
  return checkInteger(name, value >= min && value <= max ? value : text, min, max);
}
