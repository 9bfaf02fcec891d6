// The Sequelize recipe on SQLite. The sqlite3 package compiles, so this is not a part of `npm test`:
//
//   npm install --no-save sqlite3 && npm run build && node test/orms/sqlite.js
import assert from 'node:assert/strict';
import { startMariadb } from '../support/database-servers.js';
import { recipeOf, runAfterLapse } from './recipes.js';

const onSqlite = recipeOf('Sequelize').replace(
  'new Sequelize(process.env.MYSQL_URL',
  "new Sequelize('sqlite::memory:'",
);
const alive = setInterval(() => {}, 1000);
const server = await startMariadb();
try {
  const options = { env: { MYSQL_URL: server.url } };
  const asInteger = await runAfterLapse(onSqlite, options);
  assert.notDeepEqual(asInteger.read, asInteger.minted);
  const asText = await runAfterLapse(onSqlite.replace('DataTypes.BIGINT', 'DataTypes.STRING(20)'), options);
  assert.equal(asText.read.length, 2);
  assert.deepEqual(asText.read, asText.minted);
  console.log({ BIGINT: asInteger, 'STRING(20)': asText });
} finally {
  await server.cleanup();
  clearInterval(alive);
}
