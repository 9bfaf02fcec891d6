/** An ID of up to `mostBits` bits, with every length as likely as any other. */
export function randomId(random, mostBits = 64) {
  const half = () => BigInt(random.between(0, 2 ** 32 - 1));
  return BigInt.asUintN(random.between(1, mostBits), (half() << 32n) | half());
}

/** The error that a call throws, or undefined. */
export function refusal(call) {
  try {
    call();
  } catch (error) {
    return error;
  }
}
