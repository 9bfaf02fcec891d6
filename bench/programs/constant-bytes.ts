// `node:http` sending one buffer over and over: eight bytes for each ID of `?count=N`. It prints its address.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

const piece = Buffer.alloc(256 * 1024, 1);
const server = createServer(async (request, response) => {
  let left = 8 * Number(/count=(\d+)/.exec(request.url ?? '')?.[1]);
  response.writeHead(200, { 'Content-Length': left });
  for (; left > 0; left -= piece.length) await new Promise((sent) => response.write(piece.subarray(0, left), sent));
  response.end();
});
server.listen(0, '127.0.0.1', () => console.error(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
