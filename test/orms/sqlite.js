// The Sequelize recipe on SQLite. The sqlite3 package compiles, so this is not a part of `npm test`:
//
//   npm install --prefix /tmp/driver sqlite3
//   npm run build && NODE_PATH=/tmp/driver/node_modules node test/orms/sqlite.js
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { makeDir } from '../support/servers.js';
import { makeProject, recipeOf, runAfterLapse, watched } from './recipes.js';

const parent = makeDir('sqlite');
const dir = makeProject(parent, { 'ids.js': watched() });
const runAs = (type) =>
  runAfterLapse(dir, recipeOf('Sequelize').replace('BIGINT', type), 'Order.findAll()', {
    DATABASE_URL: 'sqlite::memory:',
    FLAKEPOOL_STORE: `host:${parent}/leases`,
  });
try {
  const [asInteger, asText] = [await runAs('BIGINT'), await runAs('STRING(20)')];
  assert.notDeepEqual(asInteger.read.map(String), asInteger.minted.slice(0, 2));
  assert.deepEqual(asText.read, asText.minted.slice(0, 2));
  console.log({ BIGINT: asInteger, 'STRING(20)': asText });
} finally {
  rmSync(parent, { recursive: true });
}
