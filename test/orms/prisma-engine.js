#!/usr/bin/env node
// Stands in for Prisma's native schema engine, which is a download. It passes the CLI's requests to the same engine
// built as WebAssembly, which reaches PostgreSQL through Prisma's driver adapter.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import { PrismaPg } from '@prisma/adapter-pg';
import * as bindings from '@prisma/schema-engine-wasm/schema_engine_bg';

const options = { datamodels: { type: 'string', multiple: true, default: [] }, datasource: { type: 'string' } };
const { values, positionals } = parseArgs({ options, strict: false });
// The CLI first asks whether the database exists, which it does.
if (positionals.includes('cli')) process.exit();

// Not a URL, which would also override the name of the shadow database.
const { hostname: host, port, username: user, pathname } = new URL(JSON.parse(values.datasource).url);
const adapter = new PrismaPg({ host, port, user, database: pathname.slice(1) });
const requireAsAdapter = createRequire(import.meta.resolve('@prisma/adapter-pg'));

// The adapter cannot read the catalog's "char", name and name[], so it is told that they are text. And it would cut a
// migration at each semicolon, even inside a function, and fail to drop a shadow database that it still has open.
const result = requireAsAdapter('pg').Result.prototype;
const { addFields } = result;
result.addFields = function (fields) {
  for (const field of fields) field.dataTypeID = { 18: 25, 19: 25, 1003: 1009 }[field.dataTypeID] ?? field.dataTypeID;
  addFields.call(this, fields);
};
Object.getPrototypeOf(await adapter.connect()).executeScript = async function (script) {
  if (!script.startsWith('DROP DATABASE')) await this.client.query(script);
};

const bytes = readFileSync(new URL('schema_engine_bg.wasm', import.meta.resolve('@prisma/schema-engine-wasm')));
const { instance } = await WebAssembly.instantiate(bytes, { './schema_engine_bg.js': bindings });
bindings.__wbg_set_wasm(instance.exports);
instance.exports.__wbindgen_start();
const datamodels = values.datamodels.map((path) => [path, readFileSync(path, 'utf8')]);
const bound = requireAsAdapter('@prisma/driver-adapter-utils').bindMigrationAwareSqlAdapterFactory(adapter);
const engine = await bindings.SchemaEngine.new({ datamodels }, () => {}, bound);

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const reply = await engine[method](params).then(
    (result) => ({ result: result ?? null }),
    ({ message }) => ({ error: { code: 4466, message, data: { message } } }),
  );
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
}
process.exit();
