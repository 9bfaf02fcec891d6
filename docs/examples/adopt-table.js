// Gives a live PostgreSQL table's serial or identity key the default flakepool_id(). docs/adopting.md has the steps.
//
//   DATABASE_URL=postgres://... node adopt-table.js orders          # only checks
//   DATABASE_URL=postgres://... node adopt-table.js orders --yes    # checks, writes undo-orders.sql, and switches
//
// --column NAME is for a key that is not called id. --accept NAME passes over a finding that you have judged harmless.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import pg from 'pg';

// While a statement waits for the table's lock, all traffic waits behind it. PostgreSQL looks for deadlocks after
// a second. Giving up sooner keeps it from ending one of the application's transactions.
const lockTimeout = "SET LOCAL lock_timeout = '500ms'";
const lockAttempts = 10;

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    column: { type: 'string', default: 'id' },
    accept: { type: 'string', multiple: true, default: [] },
    yes: { type: 'boolean' },
  },
});
const db = new pg.Client(process.env.DATABASE_URL);
const rowsOf = async (text, ...values) => (await db.query(text, values)).rows;

/** The key column and its sequence. Each name comes back quoted, with its schema. */
async function findKey(table, column) {
  const [key] = await rowsOf(
    `SELECT attrelid, attnum, attidentity, quote_ident(attname) AS column,
       (pg_identify_object('pg_class'::regclass, attrelid, 0)).identity AS table,
       (pg_identify_object('pg_proc'::regclass, to_regprocedure('flakepool_id()'), 0)).identity AS function,
       pg_get_expr(adbin, adrelid) AS default, seqrelid, seqincrement, made.identity AS sequence,
       made.schema, made.name AS bare, quote_ident('retired_' || seqrelid) AS retired
     FROM pg_attribute
     LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
     LEFT JOIN pg_sequence ON seqrelid = pg_get_serial_sequence(attrelid::regclass::text, attname)::regclass
     LEFT JOIN pg_identify_object('pg_class'::regclass, seqrelid, 0) AS made ON true
     WHERE attrelid = $1::regclass AND attname = $2`,
    table,
    column,
  );
  if (!key) throw new Error(`${table} has no column ${column}. Name its key with --column.`);
  if (!key.function) throw new Error('flakepool_id() does not exist. First run the script of flakepool sql.');
  return key;
}

// Each check gives { name, problem } rows. It can use these lists, which start from the key ($1, $2) and its sequence ($3).
const lists = `WITH RECURSIVE
  key AS (SELECT $1::oid AS rel, $2::smallint AS num, $3::oid AS sequence),
  -- The key, the foreign keys that lead to it, and the same columns in their tables' children.
  holders AS (
    SELECT rel, num FROM key
    UNION SELECT next.* FROM holders JOIN pg_attribute AS held ON (held.attrelid, held.attnum) = (rel, num), LATERAL (
      SELECT conrelid, conkey[array_position(confkey, num)] FROM pg_constraint WHERE confrelid = rel AND num = ANY (confkey)
      UNION SELECT attrelid, attnum FROM pg_inherits JOIN pg_attribute ON attrelid = inhrelid
      WHERE inhparent = rel AND attname = held.attname) AS next),
  -- Their tables, and every view on top of those.
  relations AS (
    SELECT rel FROM holders
    UNION SELECT ev_class FROM relations JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, rel)
    JOIN pg_rewrite ON (classid, objid) = ('pg_rewrite'::regclass, pg_rewrite.oid)),
  -- The types that cannot hold 19 digits, and domains over them. A numeric's width is in its modifier.
  types AS (
    SELECT oid, oid AS base, -1 AS modifier FROM pg_type WHERE oid = ANY ('{int2,int4,float4,float8,numeric,varchar,bpchar}'::regtype[])
    UNION SELECT pg_type.oid, base, greatest(modifier, typtypmod) FROM pg_type JOIN types ON types.oid IN (typbasetype, typelem)),
  narrow AS (
    SELECT attrelid AS rel, attnum AS num, attname, format('%s.%I', attrelid::regclass, attname) AS name,
      format_type(atttypid, atttypmod) AS type
    FROM pg_attribute JOIN types ON types.oid = atttypid JOIN pg_class ON pg_class.oid = attrelid,
      LATERAL (SELECT greatest(modifier, atttypmod) - 4 AS size) AS declared
    WHERE relkind IN ('r', 'p', 'f') AND NOT attisdropped AND attinhcount = 0 AND CASE
      WHEN base = 'numeric'::regtype THEN size >= 0 AND (size >> 16) - (size & 65535) < 19
      WHEN base IN ('varchar'::regtype, 'bpchar'::regtype) THEN size BETWEEN 0 AND 18 ELSE true END),
  -- Matches order_id, parent_order_id and orderId for the table orders, and category_id for categories.
  usual AS (
    SELECT '(^|_)' || regexp_replace(regexp_replace(relname, '(ies|e?s|[ey])$', ''), '[\\W_]', '.?', 'g') || '(ies|e?s|[ey])?_?ids?$' AS pattern
    FROM pg_class JOIN key ON oid = rel),
  -- Matches a cast to a narrow type, of a holder or of a view's bigint column, which may be a holder under another name.
  casts AS (
    SELECT '\\m(' || string_agg(regexp_replace(attname, '\\W', '.', 'g'), '|') || ')"?\\)+::(smallint|integer|real|double precision)' AS pattern
    FROM pg_attribute JOIN relations ON rel = attrelid JOIN pg_class ON pg_class.oid = rel
    WHERE (attrelid, attnum) IN (TABLE holders) OR (relkind IN ('v', 'm') AND atttypid = 'bigint'::regtype))`;

const checks = [
  `SELECT name, format('is %s. Run: ALTER TABLE %s ALTER %I TYPE bigint', type, rel::regclass, attname)
   FROM narrow JOIN holders USING (rel, num)`,

  `SELECT DISTINCT ev_class::regclass::text, 'is a view on a narrow column. Drop it before you widen that, and make it again.'
   FROM narrow JOIN holders USING (rel, num) JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel, num)
   JOIN pg_rewrite ON (classid, objid) = ('pg_rewrite'::regclass, oid)`,

  `SELECT name, format('is %s, and is named like a foreign key to this table. Make it bigint.', type)
   FROM narrow, usual WHERE attname ~* pattern AND (rel, num) NOT IN (TABLE holders)`,

  `SELECT rel::regclass::text, 'is a view that casts an ID to a narrow type. Make it again without the cast.'
   FROM relations, casts WHERE pg_get_viewdef(rel) ~ pattern`,

  `SELECT indexrelid::regclass::text, 'is an index that casts an ID to a narrow type. Make it again without the cast.'
   FROM pg_index JOIN relations ON rel = indrelid, casts WHERE pg_get_indexdef(indexrelid) ~ pattern`,

  `SELECT format('%s.%I', rel::regclass, attname), 'is generated by casting an ID to a narrow type. Make it bigint.'
   FROM pg_attrdef JOIN relations ON rel = adrelid JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum), casts
   WHERE pg_get_expr(adbin, adrelid) ~ pattern`,

  `SELECT DISTINCT proname::text, format('is a function whose %s is %s. Make it bigint.', argument, type::regtype)
   FROM pg_proc, unnest(proargnames, coalesce(proallargtypes, proargtypes::oid[])) AS arguments (argument, type), usual
   WHERE argument ~* pattern AND type = ANY ('{int2,int4,float4,float8}'::regtype[])`,

  `SELECT DISTINCT conname::text, format('is %s. See that it allows IDs of 19 digits.', pg_get_constraintdef(oid))
   FROM pg_constraint JOIN holders ON rel = conrelid AND num = ANY (conkey)
   WHERE contype = 'c' AND pg_get_constraintdef(oid) !~ '^CHECK \\(\\(\\S+ (>=? \\d+|IS NOT NULL)\\)\\)$'`,

  `SELECT rel::regclass::text, 'is partitioned by ranges of this ID. See that a partition takes IDs of 19 digits.'
   FROM pg_partitioned_table JOIN holders ON rel = partrelid AND num = ANY (partattrs) WHERE partstrat <> 'h'`,

  `SELECT proname::text, 'is a function that names the old sequence. Make it use flakepool_id() or RETURNING.'
   FROM pg_proc, key JOIN pg_class ON oid = sequence WHERE strpos(coalesce(pg_get_function_sqlbody(pg_proc.oid), prosrc), relname) > 0`,

  `SELECT adrelid::regclass::text, 'draws from the same sequence. Give it a sequence of its own.'
   FROM key JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, sequence)
   JOIN pg_attrdef ON (classid, objid) = ('pg_attrdef'::regclass, oid) WHERE (adrelid, adnum) NOT IN (TABLE holders)`,

  `SELECT DISTINCT rolname::text, format('may insert, but may not mint. Run: GRANT EXECUTE ON FUNCTION flakepool_id() TO %I', rolname)
   FROM pg_roles, relations JOIN pg_class ON pg_class.oid = rel
   WHERE (rel = $1 OR relkind = 'v' OR pg_partition_root(rel) = $1) AND rolname !~ '^pg_'
     AND has_any_column_privilege(pg_roles.oid, rel, 'INSERT')
     AND NOT has_function_privilege(pg_roles.oid, 'flakepool_id()', 'EXECUTE')`,
];

async function findProblems({ attrelid, attnum, seqrelid, table, column }) {
  const text = `${lists} SELECT * FROM (${checks.join(' UNION ALL ')}) AS findings (name, problem)`;
  const findings = await rowsOf(text, attrelid, attnum, seqrelid);
  // This also proves that the function works.
  const [{ high }] = await rowsOf(`SELECT max(${column}) >= flakepool_id() AS high FROM ${table}`);
  if (high)
    findings.push({ name: table, problem: 'has IDs above the new ones. Choose a layout with an earlier epoch.' });
  return findings.filter(({ name }) => !flags.accept.includes(name));
}

/** The statements that switch, and those that switch back. Call it under the table's lock. */
async function planFor({ table, column, sequence, schema, bare, retired, ...key }) {
  const alter = `ALTER TABLE ${table} ALTER ${column}`;
  const useFunction = `${alter} SET DEFAULT ${key.function}`;
  const name = db.escapeLiteral(sequence);
  const goAbove = `SELECT setval(${name}, greatest(max(${column}), ${key.function})) FROM ${table}`;
  if (key.attidentity) {
    const [{ next }] = await rowsOf(`SELECT nextval(${name}) AS next`);
    const grants = await rowsOf(
      `SELECT privilege_type AS right, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
       FROM pg_class, aclexplode(relacl) WHERE oid = $1 AND grantee <> relowner`,
      key.seqrelid,
    );
    const when = key.attidentity === 'a' ? 'ALWAYS' : 'BY DEFAULT';
    const options = `SEQUENCE NAME ${sequence} START ${next} INCREMENT ${key.seqincrement}`;
    return {
      forth: [`${alter} DROP IDENTITY`, useFunction],
      back: [
        `${alter} DROP DEFAULT`,
        `${alter} ADD GENERATED ${when} AS IDENTITY (${options})`,
        ...grants.map(({ right, role }) => `GRANT ${right} ON SEQUENCE ${sequence} TO ${role}`),
        goAbove,
      ],
    };
  }
  // Under its old name, the sequence would go on giving small IDs and stale currval() results, with no error.
  return {
    forth: [useFunction, `ALTER SEQUENCE ${sequence} OWNED BY NONE`, `ALTER SEQUENCE ${sequence} RENAME TO ${retired}`],
    back: [
      `ALTER SEQUENCE ${schema}.${retired} RENAME TO ${bare}`,
      `ALTER SEQUENCE ${sequence} AS bigint NO MAXVALUE OWNED BY ${table}.${column}`,
      `${alter} SET DEFAULT nextval(${name})`,
      goAbove,
    ],
  };
}

/** Gives the name of the file that undoes the switch. */
async function switchKey(key) {
  const file = `undo-${positionals[0].replace(/[^\p{L}\p{N}_.]/gu, '_')}.sql`;
  const begin = ['BEGIN', lockTimeout, `LOCK ${key.table}`];
  for (let attempt = 1; ; attempt++) {
    try {
      await db.query(begin.join(';'));
      const { forth, back } = await planFor(key);
      await db.query(forth.join(';'));
      writeFileSync(file, [...begin, ...back, 'COMMIT', ''].join(';\n'));
      await db.query('COMMIT');
      return file;
    } catch (error) {
      await db.query('ROLLBACK');
      if (error.code !== '55P03') throw error;
      if (attempt === lockAttempts) throw new Error(`A long transaction is using ${key.table}. Run this again later.`);
      await sleep(1000);
    }
  }
}

async function adopt(table) {
  const key = await findKey(table, flags.column);
  if (key.default?.endsWith('flakepool_id()')) return `${key.table} uses flakepool_id() already.`;
  if (!key.sequence) throw new Error(`${key.table}.${key.column} is neither a serial nor an identity column.`);
  const problems = (await findProblems(key)).map(({ name, problem }) => `${name} ${problem}\n`);
  if (problems.length > 0)
    throw new Error(`${problems.join('')}Nothing was changed. Mend each, or pass --accept NAME.`);
  if (!flags.yes) return `${key.table} is ready. Check its clients too, then run this again with --yes.`;
  return `${key.table} now uses flakepool_id(). Keep ${await switchKey(key)}: it is the way back.`;
}

try {
  if (positionals.length !== 1) throw new Error('Name one table, as in: node adopt-table.js orders');
  await db.connect();
  console.log(await adopt(positionals[0]));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await db.end();
}
