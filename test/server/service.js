// Starts `flakepool serve` on a free loopback port, and talks to it.
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { cliPath, start } from '../support/process.js';

export const newStateDir = () => mkdtempSync(join(process.env.FLAKEPOOL_STATE_DIR, 'serve-'));

export function spawnService(args, env = {}, nodeFlags = [], spawnOptions = {}) {
  const unset = { FLAKEPOOL_TOKEN: undefined };
  const options = { ...spawnOptions, env: { ...unset, FLAKEPOOL_STATE_DIR: newStateDir(), ...env } };
  const { child, done } = start(process.execPath, [...nodeFlags, cliPath, 'serve', ...args], options);
  const stop = (signal = 'SIGTERM') => {
    child.kill(signal);
    return done;
  };
  return { child, done, stop };
}

export async function startService(args = [], env = {}, nodeFlags = [], spawnOptions = {}) {
  const service = spawnService(['--port', '0', ...args], env, nodeFlags, spawnOptions);
  let log = '';
  const url = await new Promise((resolve, reject) => {
    service.child.stderr.on('data', (text) => {
      log += text;
      const found = /listening on (\S+)\n/.exec(log);
      if (found) resolve(found[1]);
    });
    service.done.then(() => reject(new Error(`The service ended:\n${log}`)));
  });
  return { ...service, ...clientOf(Number(new URL(url).port)), url };
}

export function clientOf(port) {
  const get = (path, options) => fetch(`http://127.0.0.1:${port}${path}`, options);
  return {
    port,
    get,
    ids: async (count) => (await (await get(`/ids?count=${count}`)).json()).ids.map(BigInt),
    issued: async () => Number(/^flakepool_ids_issued_total (\d+)$/m.exec(await (await get('/metrics')).text())[1]),

    /** Sends raw text, and reads nothing until `readAll`, which resolves when the service ends the connection. */
    async send(text) {
      const socket = connect(port, '127.0.0.1').pause();
      socket.on('error', () => {});
      const closed = new Promise((resolve) => socket.once('close', resolve));
      await once(socket, 'connect');
      socket.write(text);
      async function readAll() {
        const chunks = [];
        socket.on('data', (chunk) => chunks.push(chunk)).resume();
        await closed;
        return Buffer.concat(chunks).toString();
      }
      return { socket, readAll };
    },
  };
}

export const requestFor = (target, headers = '') => `GET ${target} HTTP/1.1\r\nHost: test\r\n${headers}\r\n`;
export const lastRequestFor = (target) => requestFor(target, 'Connection: close\r\n');

/** Resolves with the count of IDs issued once it has stopped growing: every socket's buffers are then full. */
export async function issuedWhenStalled(service) {
  for (let before = 0; ; ) {
    await new Promise((resolve) => setTimeout(resolve, 200));
    const issued = await service.issued();
    if (issued > 0 && issued === before) return issued;
    before = issued;
  }
}
