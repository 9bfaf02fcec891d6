/** A store's address as `StoreKind.place`, or else the client: where it shows no address, or a part is not plain. */
export function placeOf(client: object, address: readonly unknown[]): unknown {
  const parts = address.flat();
  const isPlain = (part: unknown) => part == null || ['string', 'number', 'boolean'].includes(typeof part);
  return parts.some(Boolean) && parts.every(isPlain) ? JSON.stringify(address) : client;
}
