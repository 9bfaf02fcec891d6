import type { ServerResponse } from 'node:http';

export const jsonType = 'application/json; charset=utf-8';

// No answer may be cached: one that holds IDs would hand them out twice.
export const headersFor = (type: string) => ({ 'Content-Type': type, 'Cache-Control': 'no-store' });

export function answer(response: ServerResponse, status: number, body: string | Uint8Array, type = jsonType): void {
  response.writeHead(status, { ...headersFor(type), 'Content-Length': Buffer.byteLength(body) }).end(body);
}

export function refuse(response: ServerResponse, status: number, code: string, message: string): void {
  answer(response, status, JSON.stringify({ code, message }));
}
