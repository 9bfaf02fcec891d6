// A bar chart, on a linear scale from zero. It cannot know the colour of the page behind it, so it has no background,
// and each colour is a middle tone that stands out from both white and near black.
import { millions } from './format.js';

export interface Bar {
  name: string;
  rate: number;
  isOurs: boolean;
}

const [width, barsX, longestBar, rowHeight] = [760, 230, 460, 26];
const [grey, blue] = ['#737b85', '#2b7bdc'];

export function barChart(title: string, bars: readonly Bar[]): string {
  const fastest = Math.max(...bars.map(({ rate }) => rate));
  const marks = bars
    .toSorted((a, b) => b.rate - a.rate)
    .map(({ name, rate, isOurs }, index) => {
      const length = Math.round((longestBar * rate) / fastest);
      return `<g transform="translate(${barsX} ${50 + index * rowHeight})" fill="${isOurs ? blue : grey}">
<text x="-10" text-anchor="end">${name}</text><rect y="-13" width="${length}" height="16" rx="2"/>
<text x="${length + 7}">${millions(rate)}</text></g>`;
    });
  const height = 40 + bars.length * rowHeight;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img" font-family="system-ui, sans-serif" font-size="13">
<title>${title}</title><text y="18" fill="${grey}" font-size="16" font-weight="600">${title}</text>
${marks.join('\n')}
</svg>
`;
}
