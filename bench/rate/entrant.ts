// The process of one entrant of a race: `node entrant.js ENTRANT PLAN`. It takes a turn each time that it is told to.
import { startRunner } from './runner.js';
import type { Opened } from './source.js';

const [{ url, name, argument }, plan] = process.argv.slice(2).map((text) => JSON.parse(text));
const source: Opened = await (await import(url)).sources[name](argument);
const runner = await startRunner(source, plan);

process.on('message', async (order) => {
  if (order === 'turn') process.send?.(await runner.takeTurn());
  else process.send?.({ check: runner.check(), isPeer: source.isPeer }, () => process.exit());
});
process.send?.('ready');
