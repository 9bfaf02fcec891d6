// Reads the manual: its code blocks, headings and links.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../support/process.js';

const fence = /^( *)```(\w*).*\n([\s\S]*?)^\1```$/gm;

export const pages = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`),
].filter((page) => page.endsWith('.md') && existsSync(join(root, page)));

export const textOf = (page) => readFileSync(join(root, page), 'utf8');

/** `line` is that of the opening fence. */
export function blocksIn(text) {
  return [...text.matchAll(fence)].map(({ 2: language, 3: code, index }) => ({
    language,
    code,
    line: text.slice(0, index).split('\n').length,
  }));
}

export function linksIn(text) {
  const prose = text.replace(fence, '').replace(/`[^`\n]*`/g, '');
  const links = prose.matchAll(/\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]+)"/gm);
  return [...links].map((link) => link[1] ?? link[2] ?? link[3]);
}

/** As GitHub names them. */
export function anchorsIn(text) {
  const anchors = [];
  for (const [, heading] of text.replace(fence, '').matchAll(/^#{1,6} +(.+?) *$/gm)) {
    const words = heading.replace(/\[([^\]]*)\]\([^)]*\)/g, '$1').toLowerCase();
    const name = words.replace(/[^\p{L}\p{N}_ -]/gu, '').replaceAll(' ', '-');
    let anchor = name;
    for (let repeat = 1; anchors.includes(anchor); repeat++) anchor = `${name}-${repeat}`;
    anchors.push(anchor);
  }
  return anchors;
}

/** The code of the first block after a heading. */
export function codeUnder(page, heading) {
  const [, section] = textOf(page).split(new RegExp(`^#+ ${heading.replace(/\W/g, '\\$&')}$`, 'm'));
  if (section === undefined) throw new Error(`${page} has no heading "${heading}".`);
  return blocksIn(section)[0].code;
}

/** The code of the first block of docs/PAGE.md that holds `words`. */
export const blockWith = (page, words) =>
  blocksIn(textOf(`docs/${page}.md`)).find(({ code }) => code.includes(words)).code;
