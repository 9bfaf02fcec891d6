// What a measurement costs the process that makes it.
import { percentile } from './statistics.js';

/** Starts counting. The function gives the share of one core that all of the process's threads have used since. */
export function meterCpu(): () => number {
  const before = process.cpuUsage();
  const startedMs = performance.now();
  return () => {
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000 / (performance.now() - startedMs);
  };
}

/** Starts timing the gaps between the firings of a 1 ms timer, and gives their 99th percentile: about 1 ms when idle. */
export function meterLoopDelay(): () => number {
  const gapsMs: number[] = [];
  let lastMs = performance.now();
  // Not `monitorEventLoopDelay`, which misses a stall that comes before its first firing.
  const timer = setInterval(() => {
    const nowMs = performance.now();
    gapsMs.push(nowMs - lastMs);
    lastMs = nowMs;
  }, 1);
  return () => {
    clearInterval(timer);
    gapsMs.push(performance.now() - lastMs);
    return percentile(gapsMs, 0.99);
  };
}
