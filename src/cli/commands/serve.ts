import { once } from 'node:events';
import { type AddressInfo, isIPv6 } from 'node:net';
import { invalidOption } from '../../checks.js';
import { messageOf } from '../../errors.js';
import { tell } from '../../files/io/output.js';
import type { IdPool } from '../../index.js';
import { limits, limitsForProcess } from '../../server/limits.js';
import { Listener } from '../../server/listener.js';
import { countWarning } from '../../server/metrics.js';
import { createHandler } from '../../server/routes.js';
import { ServedPool } from '../../server/served-pool.js';
import { integerFlag, parseFlags } from '../flags.js';
import { stopSignals } from '../interrupt.js';
import { layoutOf } from '../layout-flags.js';
import { poolFromFlags, poolHelp, tellWarning } from '../pool-flags.js';

export const help = `Usage: flakepool serve [options]

Hands out IDs over HTTP, until SIGTERM or Ctrl-C.

Routes:
  GET /ids?count=N     {"ids":["…"]}; N is 1 to ${limits.count} (default 1)
  GET /ids?format=F    lines of decimal, hex, base32 or base62, or packed as
                       uint64le or uint64be; count is then up to ${limits.formattedCount}
  GET /ids?format=runs as many, as {"runs":[{"first":"…","count":4096}]}
  GET /decode/ID       the time and fields of an ID
  GET /healthz         200 while it can mint, else 503
  GET /metrics         the pool's stats and warnings, for Prometheus

With FLAKEPOOL_TOKEN set, all but /healthz need "Authorization: Bearer TOKEN".

Options:
  --host ADDRESS       where to listen (default 127.0.0.1: this host only)
  --port PORT          default 8080; 0 picks a free one

${poolHelp}

Example:
  FLAKEPOOL_STORE=redis://localhost:6379 flakepool serve --port 8080
` as const;

const listenTroubles: Record<string, string> = {
  EADDRINUSE: 'the port is in use. Choose another with --port',
  EACCES: 'this user may not use the port. Choose one above 1023 with --port',
  EADDRNOTAVAIL: 'this host has no such address. Choose another with --host',
};

export async function run(args: string[]): Promise<void> {
  const { values } = parseFlags('serve', args, help);
  const { host = '127.0.0.1' } = values;
  const port = integerFlag('--port', values.port ?? '8080', 0, 65_535);
  const token = checkToken(process.env.FLAKEPOOL_TOKEN);
  const served = new ServedPool();
  const handler = createHandler({ served, layout: layoutOf(values), token, log: tell });
  const listener = new Listener(handler, limitsForProcess(Number(values.threads) || 0));

  // A second signal changes nothing: npm passes on a Ctrl-C that this process has had already.
  const stop = new AbortController();
  const stopped = once(stop.signal, 'abort');
  for (const name of stopSignals) process.on(name, () => stop.abort());

  // The port comes before the lease: a port in use then costs no lease, and a wait for one is answered with 503.
  const address = await listener.listen(host, port, tell).catch((error) => {
    const trouble = listenTroubles[error.code] ?? `${messageOf(error)}. Check --host and --port`;
    throw new Error(`Cannot listen on ${urlOf(host, port)}: ${trouble}.`);
  });
  let pool: IdPool | undefined;
  try {
    pool = await poolFromFlags(values, stop.signal, (warning) => {
      countWarning(warning);
      tellWarning(warning);
    });
    served.open(pool);
    if (!token && !isLoopback(address))
      tell('warning: other hosts can reach this port, and FLAKEPOOL_TOKEN is not set');
    tell(`listening on ${urlOf(address.address, address.port)}`);
    await stopped;
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  } finally {
    await listener.stop();
    served.close();
    await pool?.close();
  }
}

/** An empty token is a secret that failed to load, and must not open the service to all. */
function checkToken(token: string | undefined): string | undefined {
  if (token === undefined || /^[!-~]+$/.test(token)) return token;
  const problem = token === '' ? 'is empty' : 'holds a space, a line break or a character outside ASCII';
  throw invalidOption(`FLAKEPOOL_TOKEN ${problem}. Set it to a token that fits in a header, or unset it.`);
}

function urlOf(host: string, port: number): string {
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

function isLoopback({ address }: AddressInfo): boolean {
  return address === '::1' || /^(::ffff:)?127\./.test(address);
}
