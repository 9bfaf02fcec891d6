// Tables, for a terminal and for Markdown.

export interface Table {
  title: string;
  columns: readonly string[];
  rows: readonly (readonly string[])[];
  /** What a reader needs in order not to misread it. */
  note?: string;
}

export type Column<Row> = readonly [heading: string, cell: (row: Row) => string];

export function tableOf<Row>(
  title: string,
  rows: readonly Row[],
  columns: readonly Column<Row>[],
  note?: string,
): Table {
  const cells = rows.map((row) => columns.map(([, cell]) => cell(row)));
  return { title, columns: columns.map(([heading]) => heading), rows: cells, note };
}

const noteWidth = 100;

export function toText(table: Table): string {
  const { heading, rows, widths } = padded(table);
  const lines = [heading, widths.map((width) => '─'.repeat(width)), ...rows].map((cells) => cells.join('  ').trimEnd());
  const note = table.note?.match(new RegExp(`\\S.{0,${noteWidth - 1}}(?=\\s|$)`, 'g')) ?? [];
  return [table.title, '', ...lines, ...(note.length > 0 ? ['', ...note] : [])].join('\n');
}

export function toMarkdown(table: Table): string {
  const { heading, rows, widths, isNumeric } = padded(table);
  const rule = widths.map((width, column) => (isNumeric[column] ? ':' : '').padStart(width, '-'));
  const lines = [heading, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  return [`**${table.title}**`, lines.join('\n'), ...(table.note ? [table.note] : [])].join('\n\n');
}

function padded({ columns, rows }: Table) {
  const widths = columns.map((heading, column) => Math.max(heading.length, ...rows.map((row) => row[column].length)));
  const isNumeric = columns.map((_, column) => rows.every((row) => /^([\d±–≥≤<>]|all |$)/.test(row[column])));
  const pad = (cells: readonly string[]) =>
    cells.map((cell, column) => (isNumeric[column] ? cell.padStart(widths[column]) : cell.padEnd(widths[column])));
  return { heading: pad(columns), rows: rows.map(pad), widths, isNumeric };
}
