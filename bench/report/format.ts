// Figures as text.
export const none = '–';

const threeDigits = new Intl.NumberFormat('en-US', { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

export const whole = (value: number) => Math.round(value).toLocaleString('en-US');

export const figure = (value: number) => (value >= 1000 ? whole(value) : threeDigits.format(value));

export const millions = (value: number) => `${figure(value / 1e6)} M`;

export const times = (ratio: number) => `${ratio.toFixed(ratio < 10 ? 2 : 1)}×`;

export const megabytes = (bytes: number) => `${whole(bytes / 1e6)} MB`;

export function percent(share: number, decimals = 1): string {
  const smallest = 10 ** -decimals;
  // Something that happened is never rounded to nothing.
  if (share > 0 && 100 * share < smallest) return `<${smallest.toFixed(decimals)}%`;
  return share === 0 ? '0%' : `${(100 * share).toFixed(decimals)}%`;
}

export function ms(value: number): string {
  return `${value >= 100 || Number.isInteger(value) ? whole(value) : value.toFixed(value >= 10 ? 1 : 2)} ms`;
}
