// The manual's benchmark page: its prose is kept, and what stands between each pair of markers is replaced.

/** `sections` maps a marker's name to its Markdown. */
export function withSections(page: string, sections: Readonly<Record<string, string>>): string {
  let result = page;
  for (const [name, markdown] of Object.entries(sections)) {
    const [opening, closing] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
    const start = result.indexOf(opening);
    const end = result.indexOf(closing, start);
    if (start < 0 || end < 0) throw new Error(`The page needs ${opening} and then ${closing}.`);
    result = `${result.slice(0, start)}${opening}\n\n${markdown}\n\n${result.slice(end)}`;
  }
  return result;
}
