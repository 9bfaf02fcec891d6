// Checks for values that callers pass in. Uses no Node built-in: `flakepool/layout` needs it too.
import { FlakepoolError } from './errors.js';

const longestShown = 60;

/** A caller's value as it should read in a message: short, on one line, and with its type visible. */
export function show(value: unknown): string {
  if (typeof value === 'string') {
    const text = withoutLogin(value);
    return JSON.stringify(text.length > longestShown ? `${text.slice(0, longestShown)}…` : text);
  }
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return `an array of ${value.length}`;
  if (typeof value === 'object' && value !== null) return `an object (${typeTag(value)})`;
  return String(value);
}

/** One value, cut off where a password could begin. It may be a part of a URL, or one that is not well formed. */
export function withoutLogin(value: string): string {
  return value.replace(/(:\/\/)(?=.*[:@?]).*/s, '$1…').replace(/(password ?=).*/is, '$1…');
}

/** The built-in type's name. Unlike `instanceof`, it holds for values from another realm. */
export function typeTag(value: unknown): string {
  return Object.prototype.toString.call(value).slice('[object '.length, -1);
}

export function invalidOption(message: string): FlakepoolError {
  return new FlakepoolError('ERR_INVALID_OPTION', message);
}

/** Refuses anything but an object whose keys are all `known`. `where` names the function called. */
export function checkOptions(where: string, options: unknown, known: readonly string[]): void {
  if (typeTag(options) !== 'Object') {
    throw invalidOption(`${where} takes an options object, not ${show(options)}. Its options: ${known.join(', ')}.`);
  }
  for (const key of Object.keys(options as object)) {
    if (!known.includes(key)) {
      throw invalidOption(`${where} has no option ${show(key)}. Its options: ${known.join(', ')}.`);
    }
  }
}

/** `advice` is a sentence to add where the range alone does not show the way out. */
export function checkInteger(name: string, value: unknown, min: number, max: number, advice = ''): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value;
  throw invalidOption(`${name} must be a whole number from ${min} to ${max}, not ${show(value)}. ${advice}`.trimEnd());
}

export function checkChoice<Choice extends string>(name: string, value: unknown, choices: readonly Choice[]): Choice {
  if (choices.includes(value as Choice)) return value as Choice;
  throw invalidOption(`${name} must be one of ${choices.join(', ')}, not ${show(value)}.`);
}
