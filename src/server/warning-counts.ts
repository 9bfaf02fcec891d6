import { type FlakepoolError, warningOf, warningReasons } from '../errors.js';

/** How many warnings a pool has given, by their labels in Prometheus's format. */
export class WarningCounts {
  // Prometheus sees no increase in a series that first appears at 1.
  readonly byLabels = new Map(warningReasons.map((reason) => [labelsOf(warningOf(reason, '')), 0]));

  add(warning: FlakepoolError): void {
    const labels = labelsOf(warning);
    this.byLabels.set(labels, (this.byLabels.get(labels) ?? 0) + 1);
  }
}

function labelsOf({ code, reason }: FlakepoolError): string {
  return `code="${code}",reason="${reason ?? ''}"`;
}
