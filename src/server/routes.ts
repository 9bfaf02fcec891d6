// What each request means, and the status of each failure.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { checkChoice, checkInteger, invalidOption, show } from '../checks.js';
import { messageOf } from '../errors.js';
import { FlakepoolError, type Layout, parseId } from '../index.js';
import { headingOf } from '../layout/geometry.js';
import { answer, answerWithIds, refuse, writeHeadOf } from './answers.js';
import { bodyFormats, bodyIn, type IdBody, jsonBody } from './id-bodies.js';
import { limits } from './limits.js';
import { metricsOf, metricsType } from './metrics.js';
import type { ServedPool } from './served-pool.js';

interface RouteSettings {
  served: ServedPool;
  layout: Layout;
  token: string | undefined;
  /** Told of faults that are neither the client's nor the pool's. */
  log(message: string): void;
}

/** Never rejects. */
export type Handler = (request: IncomingMessage, response: ServerResponse) => Promise<void>;
type Route = (response: ServerResponse, query: string) => void | Promise<void>;

const decodePrefix = '/decode/';

export function createHandler({ served, layout, token, log }: RouteSettings): Handler {
  const isAuthorized = token === undefined ? () => true : bearerCheck(token);
  const ready = () => served.use((pool, options) => pool.ready(options));

  async function ids(response: ServerResponse, query: string): Promise<void> {
    const { count, body } = idsAskedFor(query);
    if (response.req.method === 'GET') return answerWithIds(response, served, count, body);
    await ready();
    writeHeadOf(response, count, body).end();
  }

  async function health(response: ServerResponse): Promise<void> {
    await ready().catch((error) => {
      // This route needs no token, and the pool's own message may name stores and hosts.
      throw error instanceof FlakepoolError ? new FlakepoolError(error.code, 'The service cannot mint now.') : error;
    });
    answer(response, 200, '{"status":"ok"}');
  }

  async function metrics(response: ServerResponse): Promise<void> {
    answer(response, 200, await served.use(metricsOf), metricsType);
  }

  function decode(response: ServerResponse, text: string): void {
    const id = parseId(text);
    const parts = layout.decode(id);
    const fields = Object.fromEntries(Object.entries(parts).map(([name, value]) => [headingOf(name, layout), value]));
    answer(response, 200, JSON.stringify({ id: String(id), time: new Date(parts.timestamp), ...fields }));
  }

  function routeOf(path: string): Route | undefined {
    if (path === '/ids') return ids;
    if (path === '/healthz') return health;
    if (path === '/metrics') return metrics;
    if (path.startsWith(decodePrefix)) return (response) => decode(response, path.slice(decodePrefix.length));
    return undefined;
  }

  async function dispatch(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { path, query } = splitTarget(request.url ?? '');
    const route = routeOf(path);
    if (route !== health && !isAuthorized(request.headers.authorization)) {
      response.setHeader('WWW-Authenticate', 'Bearer realm="flakepool"');
      refuse(response, 401, 'ERR_UNAUTHORIZED', 'The token is missing or wrong. Send "Authorization: Bearer TOKEN".');
    } else if (!route) {
      const message = `There is no route ${show(path)}. Use /ids, /decode/ID, /healthz or /metrics.`;
      refuse(response, 404, 'ERR_NOT_FOUND', message);
    } else if (request.method !== 'GET' && request.method !== 'HEAD') {
      response.setHeader('Allow', 'GET, HEAD');
      refuse(response, 405, 'ERR_METHOD_NOT_ALLOWED', `${request.method} is not allowed. Use GET.`);
    } else {
      await route(response, query);
    }
  }

  function fail(response: ServerResponse, error: unknown): void {
    if (!(error instanceof FlakepoolError)) log(`a request failed: ${messageOf(error)}`);
    if (response.headersSent) {
      // Only a reset can still say that the answer is not whole: in HTTP/1.0 a plain close marks its end.
      response.socket?.resetAndDestroy();
    } else if (!(error instanceof FlakepoolError)) {
      refuse(response, 500, 'ERR_INTERNAL', 'The request failed, and the log of the service says why.');
    } else if (error.code === 'ERR_INVALID_OPTION' || error.code === 'ERR_INVALID_ID') {
      refuse(response, 400, error.code, error.message);
    } else {
      response.setHeader('Retry-After', '1');
      refuse(response, 503, error.code, error.message);
    }
  }

  return (request, response) => dispatch(request, response).catch((error) => fail(response, error));
}

const digestOf = (text: string) => createHash('sha256').update(text).digest();

/** Gives a test of the Authorization header. Comparing digests hides the token's length as well as its text. */
function bearerCheck(token: string): (header: string | undefined) => boolean {
  const expected = digestOf(token);
  return (header = '') => timingSafeEqual(digestOf(/^bearer +(.*)$/i.exec(header)?.[1] ?? ''), expected);
}

/** The path is decoded and the query is not. */
function splitTarget(target: string): { path: string; query: string } {
  // A client that takes us for a proxy sends the whole URL.
  const [, path, query = ''] = /^(?:https?:\/\/[\w.:[\]-]+)?(\/[^?]*)(?:\?(.*))?$/i.exec(target) ?? [];
  if (path === undefined) throw invalidOption(`The URL ${show(target)} is malformed. Ask for a path, such as /ids.`);
  try {
    decodeURIComponent(query);
    return { path: decodeURIComponent(path), query };
  } catch {
    throw invalidOption(`The URL ${show(target)} is malformed. Each % must start an escape of UTF-8.`);
  }
}

function idsAskedFor(query: string): { count: number; body: IdBody } {
  const given: { count?: string; format?: string } = {};
  for (const [name, value] of new URLSearchParams(query)) {
    if (name !== 'count' && name !== 'format') {
      throw invalidOption(`/ids has no parameter ${show(name)}. It takes count and format.`);
    }
    if (name in given) throw invalidOption(`${name} is given twice. Give it once.`);
    given[name] = value;
  }
  const { count = '1', format } = given;
  const asked = /^\d{1,15}$/.test(count) ? Number(count) : count;
  if (format === undefined) {
    const advice = Number(count) > limits.count ? 'For more, add a format, such as format=decimal.' : '';
    return { count: checkInteger('count', asked, 1, limits.count, advice), body: jsonBody };
  }
  const body = bodyIn(checkChoice('format', format, bodyFormats));
  return { count: checkInteger('count', asked, 1, limits.formattedCount), body };
}
