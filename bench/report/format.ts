// Figures as text. `null` is a figure that does not apply.
import type { Check } from '../check.js';

export const none = '–';

const threeDigits = new Intl.NumberFormat('en-US', { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

export const whole = (value: number) => Math.round(value).toLocaleString('en-US');

export const figure = (value: number) => (value >= 1000 ? whole(value) : threeDigits.format(value));

export const millions = (value: number) => `${figure(value / 1e6)} M`;

export const count = (value: number) => (value < 1e6 ? whole(value) : millions(value));

export const times = (ratio: number) => `${figure(ratio)}×`;

export const megabytes = (bytes: number) => `${whole(bytes / 1e6)} MB`;

export function percent(share: number | null, decimals = 1): string {
  if (share === null) return none;
  const smallest = 10 ** -decimals;
  // Something that happened is never rounded to nothing.
  if (share > 0 && 100 * share < smallest) return `<${smallest.toFixed(decimals)}%`;
  return share === 0 ? '0%' : `${(100 * share).toFixed(decimals)}%`;
}

export function ms(value: number | null): string {
  if (value === null) return none;
  return `${value >= 100 || Number.isInteger(value) ? whole(value) : value.toFixed(value >= 10 ? 1 : 2)} ms`;
}

export const plusMinus = (spread: number) => `±${(100 * spread).toFixed(1)}%`;

export function duplicates(check: Check | null): string {
  if (!check) return none;
  return check.duplicates === 0 ? '0' : percent(check.duplicates / check.checked);
}

export function checked(check: Check | null): string {
  if (!check) return none;
  return check.checked === check.drawn
    ? `all ${count(check.drawn)}`
    : `${count(check.checked)} of ${count(check.drawn)}`;
}
