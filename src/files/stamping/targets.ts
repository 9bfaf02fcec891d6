// Which file `stamp` writes for each that it reads.
import { basename, join } from 'node:path';
import { invalidOption } from '../../checks.js';
import { extensionOf, type Input, standardInput } from '../io/input.js';
import { checkOutputName } from '../io/output-file.js';

export interface StampTarget {
  input: Input;
  /** Undefined for standard output. */
  path: string | undefined;
}

export function targetsOf(inputs: Input[], output: string | undefined, dir: string | undefined): StampTarget[] {
  if (dir === undefined) {
    if (inputs.length > 1) throw invalidOption('stamp writes a file for each input, so several need --output-dir DIR.');
    if (output !== undefined) checkOutputName(output);
    return [{ input: inputs[0], path: output }];
  }
  if (output !== undefined) throw invalidOption('-o names one file and --output-dir a directory, so give only one.');
  if (inputs.some(({ name }) => name === standardInput)) {
    throw invalidOption(
      '--output-dir names each output after its input, so it needs files. For standard input, use -o.',
    );
  }
  const sources = new Map<string, string>();
  return inputs.map((input) => {
    const file = input.name;
    const path = join(dir, basename(file));
    // Names that differ only in letter case are one file on macOS and Windows.
    const other = sources.get(path.toLowerCase());
    if (other) throw invalidOption(`${other} and ${file} would both be written to ${path}. Rename one, or run twice.`);
    sources.set(path.toLowerCase(), file);
    return { input, path };
  });
}

/** The output is in the input's format, so its name must not promise another. JSON Lines have no `separator`. */
export function checkFormat({ input, path = '' }: StampTarget, separator: string | undefined): void {
  const extension = extensionOf(path);
  const misleads =
    separator === undefined
      ? /^[ct]sv$/.test(extension)
      : /^(?:json|jsonl|ndjson)$/.test(extension) || (extension === 'tsv' && separator !== '\t' && separator !== '');
  if (!misleads || extension === extensionOf(input.name)) return;
  const format = separator === undefined ? 'JSON Lines' : 'a table with the same separator';
  throw invalidOption(
    `${path} would not be a .${extension} file: stamp converts nothing, and would write ${format}. Choose another name.`,
  );
}
