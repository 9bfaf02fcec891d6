/** What one client, or all of them, can make the service hold or wait for. The manual states each. */
export const limits = {
  /** IDs in one answer: as JSON, and in a `format`. */
  count: 100_000,
  formattedCount: 100_000_000,
  connections: 10_000,
  /** Unanswered requests on one connection. */
  pipelined: 64,
  /** For a request to arrive whole. */
  requestMs: 10_000,
  /**
   * For a client to read more of its answer. Node sees progress only when Linux has emptied a third of a send buffer of
   * up to 4 MB, and cannot make that buffer smaller. So this also sets the slowest steady reader that is kept.
   */
  stallMs: 300_000,
  /** Between requests. Longer than the minute for which many proxies keep a connection. */
  idleMs: 75_000,
  /** For the answers in flight when the service stops. */
  stopMs: 5000,
};

export type Limits = typeof limits;

/** For Node itself, two threads and the lease store. */
const keptDescriptors = 64;
const descriptorsPerThread = 8;
const fewestConnections = 8;

/** The limits, with so few connections that clients cannot use up the file descriptors that the lease needs. */
export function limitsForProcess(threads: number): Limits {
  // Windows has no such limit, and elsewhere it may be 'unlimited'.
  const { userLimits } = process.report.getReport() as { userLimits?: { open_files?: { soft: unknown } } };
  const openFiles = userLimits?.open_files?.soft;
  if (typeof openFiles !== 'number') return limits;
  const spare = openFiles - keptDescriptors - Math.max(threads - 2, 0) * descriptorsPerThread;
  return { ...limits, connections: Math.min(limits.connections, Math.max(spare, fewestConnections)) };
}
