// The marks that charts are made of. A chart cannot know the colour of the page behind it, so it has no background,
// and every colour is a middle tone that stands out from both white and near black.

export const colours = { ink: '#737b85', blue: '#2b7bdc', orange: '#c45f12', green: '#1a8a5c' };

export const chartWidth = 840;

type Attributes = Record<string, string | number | undefined>;

const escaped = (text: string) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

export function element(name: string, attributes: Attributes, content?: string): string {
  const pairs = Object.entries(attributes).flatMap(([key, value]) => {
    if (value === undefined) return [];
    return ` ${key}="${typeof value === 'number' ? Number(value.toFixed(2)) : escaped(value)}"`;
  });
  return `<${name}${pairs.join('')}${content === undefined ? '/>' : `>${content}</${name}>`}`;
}

export function text(x: number, y: number, words: string, attributes: Attributes = {}): string {
  return element('text', { x, y, ...attributes }, escaped(words));
}

export const bold = { 'font-weight': 600 };

export function rule(x1: number, y1: number, x2: number, y2: number): string {
  return element('line', { x1, y1, x2, y2, stroke: colours.ink, 'stroke-opacity': 0.3 });
}

/** The marks start below y = 56, under the title and the subtitle. */
export function chart(title: string, subtitle: string, height: number, marks: readonly string[]): string {
  const attributes = {
    xmlns: 'http://www.w3.org/2000/svg',
    viewBox: `0 0 ${chartWidth} ${height}`,
    width: chartWidth,
    height,
    role: 'img',
    fill: colours.ink,
    'font-family': 'system-ui, -apple-system, Segoe UI, Helvetica, Arial, sans-serif',
    'font-size': 13,
  };
  const content = [
    element('title', {}, escaped(title)),
    text(0, 20, title, { ...bold, 'font-size': 17 }),
    text(0, 41, subtitle),
    ...marks,
  ];
  return `${element('svg', attributes, `\n${content.join('\n')}\n`)}\n`;
}
