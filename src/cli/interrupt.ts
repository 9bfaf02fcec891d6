export const stopSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
// A store that does not answer must not hold up Ctrl-C for long. Its lease runs out by itself.
const cleanUpLimitMs = 3000;

/**
 * Runs `work` with a signal that Ctrl-C aborts. Once the work has cleaned up, the process dies of that same signal,
 * which is what tells a shell to stop its script too.
 */
export async function interruptible(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  let received: NodeJS.Signals | undefined;

  function interrupt(name: NodeJS.Signals): void {
    // npm passes on a Ctrl-C that this process has had already.
    if (received) return;
    received = name;
    setTimeout(end, cleanUpLimitMs);
    controller.abort();
  }

  function end(): void {
    for (const name of stopSignals) process.off(name, interrupt);
    // Windows cannot raise SIGHUP.
    if (received) process.kill(process.pid, process.platform === 'win32' ? 'SIGTERM' : received);
  }

  for (const name of stopSignals) process.on(name, interrupt);
  try {
    await work(controller.signal);
  } finally {
    end();
  }
}
