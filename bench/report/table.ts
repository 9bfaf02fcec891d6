// Lines as Markdown tables, padded so that they also read well in a terminal.
import type { Line } from '../suite.js';

export function toMarkdown(lines: readonly Line[]): string {
  const tables: string[][][] = [];
  for (const { cells } of lines) {
    const headings = Object.keys(cells);
    if (`${tables.at(-1)?.[0]}` !== `${headings}`) tables.push([headings]);
    tables.at(-1)?.push(Object.values(cells));
  }
  return tables.map(tableOf).join('\n\n');
}

function tableOf([headings, ...rows]: string[][]): string {
  const columns = headings.flatMap((heading, index) => {
    const cells = rows.map((row) => row[index]);
    if (cells.every((cell) => cell === '')) return [];
    const width = Math.max(3, heading.length, ...cells.map((cell) => cell.length));
    const isNumeric = cells.every((cell) => /^[-\d–≥≤<]/.test(cell));
    const pad = (cell: string) => (isNumeric ? cell.padStart(width) : cell.padEnd(width));
    return [[pad(heading), (isNumeric ? ':' : '').padStart(width, '-'), ...cells.map(pad)]];
  });
  return columns[0].map((_, index) => `| ${columns.map((column) => column[index]).join(' | ')} |`).join('\n');
}
