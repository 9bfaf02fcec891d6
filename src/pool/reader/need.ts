/** What a call wants, as far as that decides which IDs it may have, and the answer when there are none. */
export interface Need {
  /** The caller would wait by blocking its thread. */
  readonly blocking: boolean;
  /** How many IDs the reader's calls still want in all. */
  readonly backlog: number;
  readonly asRuns?: boolean;
  /** When the call began, once the reader has had to wait for IDs. */
  readonly waitingSinceMs?: number;
  /** Other readers got IDs while this one waited, so it may book some of a tick that is not due. */
  readonly passedOver?: boolean;
}
