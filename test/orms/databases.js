// New databases for a file's tests, on servers that start when first needed.
import { afterAll } from 'vitest';
import { createBackfill, postgresLease } from '../../dist/index.js';
import { newMysqlDatabase, startMariadb, startMongo } from '../support/database-servers.js';
import { repeatsIn } from '../support/runs.js';
import { startPostgres } from '../support/servers.js';
import { connect, ownerUntil } from '../support/stores.js';

export const own = ownerUntil(afterAll);
const servers = new Map();
function serverOf(start) {
  if (!servers.has(start)) servers.set(start, start().then(own));
  return servers.get(start);
}

let databases = 0;
const newName = () => `recipe_${databases++}`;

export async function newPostgres() {
  const [name, { url }] = [newName(), await serverOf(startPostgres)];
  const admin = connect.pg(url);
  await admin.client.query(`CREATE DATABASE ${name}`).finally(admin.close);
  return new URL(name, url).href;
}

export const newMysql = async () => newMysqlDatabase(await serverOf(startMariadb), newName());
export const newMongo = async () => new URL(newName(), (await serverOf(startMongo)).url).href;

/** Backfills the same rows before `migrate`, and after it until no worker ID is left. Gives how many IDs came twice. */
export async function repeatsAround(url, migrate) {
  const workerIds = postgresLease(own(connect.pg(url)).client, { among: '1022-1023' });
  const ids = [];
  const backfill = async () => {
    const { at } = await createBackfill({ workerIds, from: 1.6e12, to: 1.6e12 });
    for (let row = 0; row < 1000; row++) ids.push(at(1.6e12));
  };
  await backfill();
  await migrate();
  await backfill();
  await backfill().catch((error) => error.code === 'ERR_WORKER_IDS_TAKEN' || Promise.reject(error));
  return repeatsIn(ids);
}
