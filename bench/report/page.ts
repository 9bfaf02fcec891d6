// The manual's benchmark page: its prose is kept, and what stands between each pair of markers is replaced.
import { readFileSync, writeFileSync } from 'node:fs';
import { arch, availableParallelism, cpus, type } from 'node:os';
import type { Line, Suite } from '../suite.js';
import { toMarkdown } from './table.js';

const docs = new URL('../../../docs/', import.meta.url);

export function machine(): string {
  const processor = `${availableParallelism()} cores of ${cpus()[0]?.model.trim() ?? 'an unknown processor'}`;
  return `Node ${process.versions.node}, ${type()} ${arch()}, ${processor}, ${new Date().toISOString().slice(0, 10)}.`;
}

export function withSection(page: string, name: string, markdown: string): string {
  const [opening, closing] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const start = page.indexOf(opening);
  const end = page.indexOf(closing, start);
  if (start < 0 || end < 0) throw new Error(`The page needs ${opening} and then ${closing}.`);
  return `${page.slice(0, start)}${opening}\n\n${markdown}\n\n${page.slice(end)}`;
}

/** Targets are for those who work on flakepool, and stay in the harness's output. */
export function withoutVerdict({ cells: { target, result, ...cells }, figures }: Line): Line {
  const plain = Object.entries(cells).map(([heading, cell]) => [heading, cell.replace(' MISSED', '')]);
  return { cells: Object.fromEntries(plain), figures };
}

export function publish(suites: ReadonlyMap<string, Suite>, results: ReadonlyMap<string, Line[]>): void {
  const path = new URL('benchmarks.md', docs);
  for (const [name, lines] of results) {
    const caption = `<sub>\`npm run bench -- ${name}\`: ${machine()}</sub>`;
    const { chart: draw, chartOnly } = suites.get(name) ?? {};
    const figures = chartOnly ? `![${chartOnly}](charts/${name}.svg)` : toMarkdown(lines.map(withoutVerdict));
    writeFileSync(path, withSection(readFileSync(path, 'utf8'), name, `${figures}\n\n${caption}`));
    const chart = draw?.(lines);
    if (chart) writeFileSync(new URL(`charts/${name}.svg`, docs), chart);
  }
  console.error('Rewrote docs/benchmarks.md. Check its conclusions against the new figures.');
}
