import type { Lab } from '../lab.js';
import type { Table } from '../report/table.js';

export interface Findings {
  /** The unrounded figures, for `--json`. */
  data: object;
  tables: Table[];
  /** SVG, saved under the suite's name. */
  chart?: string;
}

export interface Suite {
  name: string;
  /** One line, for `--help`. */
  about: string;
  run(lab: Lab): Promise<Findings>;
}
