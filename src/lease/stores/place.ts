/** A store's address as `StoreKind.place`, or else the client: where a part is not plain, such as a function that connects. */
export function placeOf(client: object, address: readonly unknown[]): unknown {
  const isPlain = (part: unknown) => part == null || ['string', 'number', 'boolean'].includes(typeof part);
  return address.flat().every(isPlain) ? JSON.stringify(address) : client;
}
