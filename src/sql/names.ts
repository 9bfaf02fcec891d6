// The names of the three functions that users call, and how any text stays a name in SQL.
import { invalidOption, show } from '../checks.js';

export const defaultName = 'flakepool_id';

// PostgreSQL cuts a name at 63 bytes, and the three could then be one.
const mostBytes = 63 - '_time'.length;

export function checkName(name: string): string {
  const bytes = Buffer.byteLength(name);
  if (bytes <= mostBytes) return name;
  throw invalidOption(`--name ${show(name)} has ${bytes} bytes. Choose one of at most ${mostBytes}.`);
}

/**
 * Quotes a name, with all but letters, digits and _ as escapes. It then holds nothing that ends a string or a block, or
 * that psql or a migration tool takes for a variable, and it reads the same in every encoding.
 */
export function identifier(name: string): string {
  const escaped = name.replace(/\W/gu, (sign) => `\\+${sign.codePointAt(0)?.toString(16).padStart(6, '0')}`);
  return escaped === name ? `"${name}"` : `U&"${escaped}"`;
}

/** The name as a string, escaped likewise. */
export function literal(name: string): string {
  const escaped = name.replace(/\W/gu, (sign) => `\\U${sign.codePointAt(0)?.toString(16).padStart(8, '0')}`);
  return escaped === name ? `'${name}'` : `E'${escaped}'`;
}
