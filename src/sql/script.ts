// The script that `flakepool sql` prints. It is one statement, so it is atomic, and any migration tool can send it.
import { invalidOption } from '../checks.js';
import { type Geometry, shiftOf } from '../layout/geometry.js';
import { checkLeasable } from '../lease/lease-option.js';
import { type FieldValues, familyOf, identitiesOf } from '../sequence/identity.js';
import { lockClass, mintingOf, stateSchema } from './minting.js';
import { identifier, literal } from './names.js';

export interface ScriptOptions {
  readonly name: string;
  readonly layout: Geometry;
  readonly workerId: number;
  readonly fields: FieldValues;
  /** Up to this time, others may have minted with the worker ID. */
  readonly spentMs: number;
}

const longestTickMs = 10_000;

/** `layoutName` is that of a well-known layout. */
export function checkSqlLayout(layout: Geometry, layoutName?: string): void {
  checkLeasable(layout, `${layoutName ? `The layout ${layoutName} is refused. ` : ''}An SQL function`);
  if (layout.tickMs <= longestTickMs) return;
  throw invalidOption(
    `An SQL function needs a tick of at most ${longestTickMs} ms, since an INSERT may have to wait one out, and this ` +
      `layout's is ${layout.tickMs} ms. Choose another layout, or get IDs from a pool.`,
  );
}

export function scriptOf({ name, layout, workerId, fields, spentMs }: ScriptOptions): string {
  const { epoch, tickMs } = layout;
  const identity = identitiesOf(layout, fields)(workerId);
  const { sequences, helpers, witness, statements, body } = mintingOf(layout, identity, workerId, spentMs);
  const timeShift = shiftOf(layout, 'timestamp');
  // Later scripts read these comments in the functions, so their form can never change.
  const layoutMark = `-- flakepool layout ${familyOf(layout)};`;
  const stateMark = '-- flakepool state ';

  return `-- Made by flakepool sql, for PostgreSQL 15 or later. It may be run again.
-- It mints with worker ID ${workerId}. Any other database whose IDs may meet these needs a worker ID of its own.
DO $flakepool$
DECLARE
  path constant text := pg_catalog.current_setting('search_path');
  messages constant text := pg_catalog.current_setting('client_min_messages');
  minter constant text := pg_catalog.quote_ident(${literal(name)});
  sequences constant text[] := '{${sequences.join(',')}}';
  old record;
  other text;
  is_new boolean;
BEGIN
  -- Two migrations at once take turns. Minting does not use this lock.
  PERFORM pg_catalog.pg_advisory_xact_lock(${lockClass}, 0);
  is_new := to_regprocedure(quote_ident(current_schema) || '.' || minter || '()') IS NULL;
  FOR old IN
    SELECT oid::regprocedure AS signature, prosrc AS source FROM pg_catalog.pg_proc WHERE oid IN (
      to_regprocedure(minter || '()'),
      to_regprocedure(quote_ident(${literal(`${name}_time`)}) || '(bigint)'),
      to_regprocedure(quote_ident(${literal(`${name}_min`)}) || '(timestamptz)'))
  LOOP
    other := substring(old.source FROM '${stateMark}([^;]+);');
    IF strpos(old.source, '${layoutMark}') = 0 THEN
      RAISE 'flakepool: % exists, and was not made for this layout. Give flakepool sql the layout that made it, or another --name.',
        old.signature USING ERRCODE = 'duplicate_function';
    ELSIF other <> '${witness}' AND to_regprocedure(other) IS NOT NULL THEN
      RAISE 'flakepool: % exists with a worker ID or fields other than those of this script (worker ID ${workerId}). Run the script that made it. Or to replace it, as in a clone, first run: DROP FUNCTION %',
        old.signature, other USING ERRCODE = 'duplicate_function';
    END IF;
  END LOOP;

  PERFORM set_config('search_path', 'pg_catalog, pg_temp', true);
  PERFORM set_config('client_min_messages', 'warning', true);
  -- IF NOT EXISTS would need the right to make schemas even where this one exists.
  IF to_regnamespace('${stateSchema}') IS NULL THEN CREATE SCHEMA ${stateSchema}; END IF;
  ${statements}

  -- Default privileges may have let others set the sequences.
  FOR old IN
    SELECT DISTINCT oid::regclass AS sequence, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
    FROM pg_class, aclexplode(relacl)
    WHERE grantee <> relowner AND oid = ANY (sequences::regclass[])
  LOOP
    EXECUTE format('REVOKE USAGE, UPDATE ON SEQUENCE %s FROM %s CASCADE', old.sequence, old.role);
  END LOOP;
  PERFORM set_config('search_path', path, true);
  PERFORM set_config('client_min_messages', messages, true);

  CREATE OR REPLACE FUNCTION ${identifier(name)}() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER AS $id$
  ${layoutMark}
  ${stateMark}${witness};
  ${body} $id$;
  IF is_new THEN REVOKE EXECUTE ON FUNCTION ${identifier(name)}() FROM PUBLIC; END IF;

  -- It runs as its owner. That role must reach the state, and no role with fewer rights may be able to replace it.
  WITH definer AS (SELECT proowner AS role FROM pg_proc WHERE oid = to_regprocedure(minter || '()')),
  strangers AS (
    SELECT proowner AS role FROM pg_proc WHERE oid = ANY ('{${helpers.join(',')}}'::regprocedure[])
    UNION SELECT relowner FROM pg_class WHERE oid = ANY (sequences::regclass[])
    UNION SELECT nspowner FROM pg_namespace, definer WHERE nspname = '${stateSchema}' AND NOT pg_has_role(nspowner, role, 'MEMBER')
    EXCEPT TABLE definer)
  SELECT pg_get_userbyid(role) INTO other FROM (TABLE strangers UNION TABLE definer) AS owners
  WHERE EXISTS (TABLE strangers) AND pg_get_userbyid(role) <> current_user;
  IF FOUND THEN
    RAISE 'flakepool: %() and its state in the schema ${stateSchema} would have different owners. To run this script as the present owner, first run: SET ROLE %',
      minter, quote_ident(other) USING ERRCODE = 'insufficient_privilege';
  END IF;

  -- When the ID's tick began.
  CREATE OR REPLACE FUNCTION ${identifier(`${name}_time`)}(id bigint) RETURNS timestamptz
  LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $time$
    ${layoutMark}
    SELECT (timestamp 'epoch' + ((id >> ${timeShift}) * ${tickMs} + ${epoch}) * interval '1 millisecond') AT TIME ZONE 'UTC'
  $time$;

  -- The lowest ID of the moment's tick. Before the epoch that is 0, and it stops at the highest bigint.
  CREATE OR REPLACE FUNCTION ${identifier(`${name}_min`)}(moment timestamptz) RETURNS bigint
  LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $min$
    ${layoutMark}
    SELECT least(greatest(div(extract(epoch FROM moment) * 1000 - ${epoch}, ${tickMs}) * ${2n ** BigInt(timeShift)}, 0), ${2n ** 63n - 1n})::bigint
  $min$;
END $flakepool$;
`;
}
