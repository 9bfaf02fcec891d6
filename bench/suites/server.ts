// A route that mints an ID against the same route with a constant. A machine's speed drifts by more than an ID costs,
// so the routes take turns many times a second, on one connection and without a pause.
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import autocannon from 'autocannon';
import { Trail } from '../check.js';
import { type Lab, succeeds } from '../lab.js';
import { percent, whole } from '../report/format.js';
import { median } from '../statistics.js';
import { goal, type Suite } from '../suite.js';

const program = fileURLToPath(new URL('../programs/fastify.js', import.meta.url));
const turnSize = 512;
// Without pipelining the client is the slower side, and any two routes look alike.
const pipelining = 64;

async function fastify(lab: Lab) {
  const server = lab.start(lab.node, [program], ['ignore', 'ignore', 'inherit', 'ipc']);
  const [url] = (await Promise.race([once(server, 'message'), succeeds(server)])) ?? [];
  const requests = ['/mint', '/same'].flatMap((path) => Array.from({ length: turnSize }, () => ({ path })));
  const rounds = lab.scaled(250) + 1;
  const trail = new Trail();
  const timesMs: number[] = [];
  function verifyBody(body: string): boolean {
    const { id } = JSON.parse(body);
    if (timesMs.length % requests.length < turnSize) trail.note(id);
    return timesMs.push(performance.now()) > 0;
  }
  // autocannon hangs up once it has sent its last request, and the answers still on their way are lost.
  const amount = rounds * requests.length + pipelining;
  const { errors, non2xx } = await autocannon({
    url,
    requests,
    amount,
    connections: 1,
    pipelining,
    sampleInt: 10,
    verifyBody,
  });
  if (errors + non2xx > 0) throw new Error(`${url} gave ${non2xx} answers that were not 2xx, and ${errors} errors.`);
  lab.judge('the Fastify route', trail.check());

  const rateOf = (turn: number) =>
    (1000 * turnSize) / (timesMs[(turn + 1) * turnSize - 1] - timesMs[turn * turnSize - 1]);
  const pairs = Array.from({ length: rounds - 1 }, (_, round) => [rateOf(2 * round + 2), rateOf(2 * round + 3)]);
  const from = [0, 1].map((route) => whole(median(pairs.map((pair) => pair[route])))).join(' / ');
  const share = median(pairs.map(([mint, constant]) => mint / constant));
  return goal('requests a second: a route with an ID / with a constant', share, '≥', 0.95, percent, from);
}

export default { about: 'what an ID costs a busy HTTP server', rows: { fastify } } satisfies Suite;
