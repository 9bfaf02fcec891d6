/** What one client, or all of them, can make the service hold or wait for. The manual states each. */
export const limits = {
  /** IDs in one answer. */
  count: 100_000,
  connections: 10_000,
  /** Unanswered requests on one connection. */
  pipelined: 64,
  /** For a request to arrive whole. */
  requestMs: 10_000,
  /** For a client to read more of its answer. */
  stallMs: 30_000,
  /** Between requests. Longer than the minute for which many proxies keep a connection. */
  idleMs: 75_000,
  /** For the answers in flight when the service stops. */
  stopMs: 5000,
};

export type Limits = typeof limits;
