// What a stored record may hold.

export const isOwner = (value: unknown): value is string | null =>
  value === null || (typeof value === 'string' && /^[a-z0-9_-]+$/.test(value));

export const isBound = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) >= 0;
