// What a measurement costs the process that makes it.

/** Starts counting. The function gives the share of one core that all of the process's threads have used since. */
export function meterCpu(): () => number {
  const before = process.cpuUsage();
  const startedMs = performance.now();
  return () => {
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000 / (performance.now() - startedMs);
  };
}
