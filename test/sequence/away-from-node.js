// What a generator must do in any runtime. Tests send these functions' source to browsers and to workerd.

/** Mints until a tick is spent, and then follows the advice of the error. Only plain data comes back. */
export async function exercise({ createGenerator, defineLayout, FlakepoolError }, sequenceStart) {
  // So few IDs a tick that they run out on any machine.
  const layout = defineLayout({ epoch: '2024-01-01', tickMs: 10, bits: { timestamp: 41, worker: 4, sequence: 4 } });
  const options = { layout, workerId: 3, sequenceStart };
  const startMs = Date.now();
  const ids = [];
  let refusal;
  try {
    while (ids.length < 400) ids.push(createGenerator(options).next());
  } catch (error) {
    refusal = error;
  }
  const [waitMs, most] = /timer of (\d+) ms.*at most (\d+) IDs/.exec(refusal?.message)?.slice(1).map(Number) ?? [0, 16];
  for (let round = 0; round < 20; round++) {
    await new Promise((resolve) => setTimeout(resolve, waitMs));
    ids.push(...createGenerator(options).fill(new BigUint64Array(most)));
  }
  const parts = ids.map(layout.decode);
  return {
    refusal: refusal ? refusal instanceof FlakepoolError && refusal.code : 'none',
    increasing: ids.length > 200 && ids.every((id, at) => at === 0 || id > ids[at - 1]),
    onTime: parts.every(({ timestamp }) => timestamp > startMs - 10 && timestamp <= Date.now()),
    workers: [...new Set(parts.map(({ worker }) => worker))],
  };
}

export const exercised = (refusal) => ({ refusal, increasing: true, onTime: true, workers: [3] });
