-- Made by flakepool sql, for PostgreSQL 15 or later. It may be run again.
-- It mints with worker ID 5. Any other database whose IDs may meet these needs a worker ID of its own.
DO $flakepool$
DECLARE
  path constant text := pg_catalog.current_setting('search_path');
  messages constant text := pg_catalog.current_setting('client_min_messages');
  minter constant text := pg_catalog.quote_ident('flakepool_id');
  sequences constant text[] := '{flakepool_state.id_80ad9689fd6d_counter,flakepool_state.id_80ad9689fd6d_last_tick,flakepool_state.id_80ad9689fd6d_log}';
  old record;
  other text;
  is_new boolean;
BEGIN
  -- Two migrations at once take turns. Minting does not use this lock.
  PERFORM pg_catalog.pg_advisory_xact_lock(1718378859, 0);
  is_new := to_regprocedure(quote_ident(current_schema) || '.' || minter || '()') IS NULL;
  FOR old IN
    SELECT oid::regprocedure AS signature, prosrc AS source FROM pg_catalog.pg_proc WHERE oid IN (
      to_regprocedure(minter || '()'),
      to_regprocedure(quote_ident('flakepool_id_time') || '(bigint)'),
      to_regprocedure(quote_ident('flakepool_id_min') || '(timestamptz)'))
  LOOP
    other := substring(old.source FROM '-- flakepool state ([^;]+);');
    IF strpos(old.source, '-- flakepool layout epoch1288834974657-tick1-time22-seq12at0;') = 0 THEN
      RAISE 'flakepool: % exists, and was not made for this layout. Give flakepool sql the layout that made it, or another --name.',
        old.signature USING ERRCODE = 'duplicate_function';
    ELSIF other <> 'flakepool_state.id_80ad9689fd6d_advance()' AND to_regprocedure(other) IS NOT NULL THEN
      RAISE 'flakepool: % exists with a worker ID or fields other than those of this script (worker ID 5). Run the script that made it. Or to replace it, as in a clone, first run: DROP FUNCTION %',
        old.signature, other USING ERRCODE = 'duplicate_function';
    END IF;
  END LOOP;

  PERFORM set_config('search_path', 'pg_catalog, pg_temp', true);
  PERFORM set_config('client_min_messages', 'warning', true);
  -- IF NOT EXISTS would need the right to make schemas even where this one exists.
  IF to_regnamespace('flakepool_state') IS NULL THEN CREATE SCHEMA flakepool_state; END IF;
  CREATE UNLOGGED SEQUENCE IF NOT EXISTS flakepool_state.id_80ad9689fd6d_counter
    MAXVALUE 2305843009213693951 START 4096 CACHE 1;
  CREATE SEQUENCE IF NOT EXISTS flakepool_state.id_80ad9689fd6d_last_tick MINVALUE 0;
  CREATE SEQUENCE IF NOT EXISTS flakepool_state.id_80ad9689fd6d_log;

  -- The ID for a value of the counter, or null if its tick is spent or over.
  CREATE OR REPLACE FUNCTION flakepool_state.id_80ad9689fd6d_of(drawn bigint) RETURNS bigint LANGUAGE sql
  RETURN CASE
    WHEN (drawn & 1048575) < 4096 AND date_part('epoch', clock_timestamp()) * 1000 < (drawn >> 20) * 1 + 1288834974658
      -- A commit flushes the log, with the record of this tick, only if its transaction has written to the log.
      -- Having a transaction ID does not show that: a write to a temporary or unlogged table gives one too.
      AND (current_setting('flakepool.logged', true) = '1' OR set_config('flakepool.logged', setval('flakepool_state.id_80ad9689fd6d_log', 1)::text, true) = '1')
    THEN ((drawn >> 20) << 22) | 20480 | (drawn & 1048575)
  END;

  -- Moves the counter to a new tick, and gives an ID.
  CREATE OR REPLACE FUNCTION flakepool_state.id_80ad9689fd6d_advance() RETURNS bigint LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $advance$
  DECLARE
    drawn bigint; id bigint; clock_ms float8; present bigint; spent bigint; paused_at bigint; tick bigint; n bigint;
  BEGIN
    LOOP
      BEGIN
        PERFORM pg_advisory_xact_lock(1718378859, 'flakepool_state.id_80ad9689fd6d_counter'::regclass::oid::integer);
        drawn := nextval('flakepool_state.id_80ad9689fd6d_counter');
        id := flakepool_state.id_80ad9689fd6d_of(drawn);
        IF id IS NULL THEN
          clock_ms := date_part('epoch', clock_timestamp()) * 1000;
          present := floor((clock_ms - 1288834974657) / 1);
          -- The constant is the tick of the reservation, up to which a pool may have had this worker ID.
          SELECT greatest(drawn >> 20, last_value, 478390625343) INTO spent FROM flakepool_state.id_80ad9689fd6d_last_tick;
          IF drawn >> 20 = 0 THEN
            -- New, or reset by a crash. Transactions that never committed may have had ticks that the log has lost.
            SELECT greatest(spent, present, last_value + 1000) INTO spent FROM flakepool_state.id_80ad9689fd6d_last_tick;
          END IF;
          tick := greatest(present, spent + 1);
          IF tick > 2199023255551 THEN
            RAISE 'flakepool: the layout has no tick left at %. Check the clock of the server.', clock_timestamp()
              USING ERRCODE = 'sequence_generator_limit_exceeded';
          ELSIF tick = present OR spent = paused_at THEN
            -- Sparse IDs enter their tick at any point of its first quarter, so that they spread over id % n.
            n := CASE WHEN (drawn & 1048575) < 4096 THEN (clock_ms * 1000)::bigint % 1024 ELSE 0 END;
            PERFORM setval('flakepool_state.id_80ad9689fd6d_last_tick', tick);
            PERFORM setval('flakepool_state.id_80ad9689fd6d_counter', (tick << 20) + n);
            id := (tick << 22) | 20480 | n;
          ELSE
            PERFORM setval('flakepool_state.id_80ad9689fd6d_counter', (spent << 20) + 4096);
          END IF;
        END IF;
        -- Rolling this block back frees the lock now, as a cancellation would, and keeps the variables.
        RAISE SQLSTATE 'FP000';
      EXCEPTION WHEN SQLSTATE 'FP000' THEN
        IF id IS NOT NULL THEN RETURN id; END IF;
      END;
      IF spent - present <= 1000 THEN
        PERFORM pg_sleep((tick * 1 + 1288834974657 - clock_ms) / 1000);
      ELSE
        -- The clock has stepped back. Go on at half its speed until it has caught up.
        PERFORM pg_sleep(0.002);
        paused_at := spent;
      END IF;
    END LOOP;
  END $advance$;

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

  CREATE OR REPLACE FUNCTION "flakepool_id"() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER AS $id$
  -- flakepool layout epoch1288834974657-tick1-time22-seq12at0;
  -- flakepool state flakepool_state.id_80ad9689fd6d_advance();
  DECLARE
    drawn bigint := pg_catalog.nextval('flakepool_state.id_80ad9689fd6d_counter');
  BEGIN
    RETURN coalesce(flakepool_state.id_80ad9689fd6d_of(drawn), flakepool_state.id_80ad9689fd6d_advance());
  END $id$;
  IF is_new THEN REVOKE EXECUTE ON FUNCTION "flakepool_id"() FROM PUBLIC; END IF;

  -- It runs as its owner. That role must reach the state, and no role with fewer rights may be able to replace it.
  WITH definer AS (SELECT proowner AS role FROM pg_proc WHERE oid = to_regprocedure(minter || '()')),
  strangers AS (
    SELECT proowner AS role FROM pg_proc WHERE oid = ANY ('{flakepool_state.id_80ad9689fd6d_of(bigint),flakepool_state.id_80ad9689fd6d_advance()}'::regprocedure[])
    UNION SELECT relowner FROM pg_class WHERE oid = ANY (sequences::regclass[])
    UNION SELECT nspowner FROM pg_namespace, definer WHERE nspname = 'flakepool_state' AND NOT pg_has_role(nspowner, role, 'MEMBER')
    EXCEPT TABLE definer)
  SELECT pg_get_userbyid(role) INTO other FROM (TABLE strangers UNION TABLE definer) AS owners
  WHERE EXISTS (TABLE strangers) AND pg_get_userbyid(role) <> current_user;
  IF FOUND THEN
    RAISE 'flakepool: %() and its state in the schema flakepool_state would have different owners. To run this script as the present owner, first run: SET ROLE %',
      minter, quote_ident(other) USING ERRCODE = 'insufficient_privilege';
  END IF;

  -- When the ID's tick began.
  CREATE OR REPLACE FUNCTION "flakepool_id_time"(id bigint) RETURNS timestamptz
  LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $time$
    -- flakepool layout epoch1288834974657-tick1-time22-seq12at0;
    SELECT (timestamp 'epoch' + ((id >> 22) * 1 + 1288834974657) * interval '1 millisecond') AT TIME ZONE 'UTC'
  $time$;

  -- The lowest ID of the moment's tick. Before the epoch that is 0, and it stops at the highest bigint.
  CREATE OR REPLACE FUNCTION "flakepool_id_min"(moment timestamptz) RETURNS bigint
  LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $min$
    -- flakepool layout epoch1288834974657-tick1-time22-seq12at0;
    SELECT least(greatest(div(extract(epoch FROM moment) * 1000 - 1288834974657, 1) * 4194304, 0), 9223372036854775807)::bigint
  $min$;
END $flakepool$;
