// How PostgreSQL mints for one identity. Only sequences stand outside transactions, so they hold the state:
//
//   counter    The position: tick × 2^shift + n. Only an n below `perTick` is an ID, so nextval never leaves its tick.
//              It is unlogged, so a crash or a failover resets it to tick 0, where a logged one would fall back unseen.
//   last_tick  The highest tick that the counter has entered. It is logged before any ID of that tick exists.
//   log        Written only to give a transaction something to commit.
//   moved_at   The clock's reading when the counter last changed tick. It paces the counter while the clock is behind.
//   last_id    Set to each ID, because lastval() gives the connection's last value of the sequence that it last drew.
//
// setval is no compare-and-swap. So the counter is set only under a lock, after a draw made under that lock, and only
// to a higher tick or to a value that is no ID. Draws need no lock: whatever they race with, they get a new value.
import { createHash } from 'node:crypto';
import { type Geometry, lastTickOf, shiftOf } from '../layout/geometry.js';
import { familyOf } from '../sequence/identity.js';
import { checkMintOptions } from '../sequence/options.js';

/** Migration tools, and APIs that are generated from tables, keep to the application's own schemas. */
export const stateSchema = 'flakepool_state';

/** The first half of the key of flakepool's advisory locks. It is arbitrary, and the same in every release. */
export const lockClass = 1718378859;

/** The counter holds the ticks of this long, 278 years, and its other bits hold n. */
const longestLifeMs = 2 ** 43;
/** After a crash, the ticks of this long past `last_tick` count as spent. So this much of a lead is waited out. */
const marginMs = 1000;
/** The function refuses a larger lead, as a pool does by default. */
const toleranceMs = checkMintOptions({}).clockToleranceMs;

export interface Minting {
  /** With their schema. */
  readonly sequences: readonly string[];
  /** The signatures of the functions that `body` calls. */
  readonly helpers: readonly string[];
  /** The signature of a function that exists for as long as the state does. */
  readonly witness: string;
  /** Statements that make the state, and leave alone what it has counted. `search_path` must be pg_catalog alone. */
  readonly statements: string;
  /** The body of the function that users call. It is safe under any `search_path`: it uses no operator or bare name. */
  readonly body: string;
}

/** No ID comes from the tick of `spentMs`, or from an earlier one. `workerId` is the one in `identity`. */
export function mintingOf(geometry: Geometry, identity: bigint, workerId: number, spentMs: number): Minting {
  const { epoch, tickMs, bits } = geometry;
  // Named for what it mints, so that functions with one identity share it, whatever their names and schemas.
  const digest = createHash('sha256')
    .update(`${familyOf(geometry)}-${identity}`)
    .digest('hex');
  const state = `${stateSchema}.id_${digest.slice(0, 12)}`;
  const sequences = ['counter', 'last_tick', 'log', 'moved_at', 'last_id'].map((name) => `${state}_${name}`);
  const [counter, lastTick, log, movedAt, lastId] = sequences;
  const witness = `${state}_advance()`;

  const tickBits = Math.ceil(Math.log2(longestLifeMs / tickMs));
  const shift = 63 - tickBits;
  const mask = 2 ** shift - 1;
  // The other half or more is room for the draws of callers that find the tick spent.
  const perTick = 2 ** Math.min(bits.sequence, shift - 1);
  const finalTick = Math.min(lastTickOf(geometry), 2 ** tickBits - 1);
  const marginTicks = Math.floor(marginMs / tickMs);
  const clockMs = "date_part('epoch', clock_timestamp()) * 1000";
  const idOf = (tick: string, n: string) => `(${tick} << ${shiftOf(geometry, 'timestamp')}) | ${identity} | ${n}`;
  const drawnId = `(${idOf(`(drawn >> ${shift})`, `(drawn & ${mask})`)})`;
  // Always true. Within a tick, nextval usually arrives at the ID by itself, which saves the setval.
  const setLastval = (id: string) => `(nextval('${lastId}') = ${id} OR setval('${lastId}', ${id}) >= 0)`;
  const startOf = (tick: string) => `(${tick} * ${tickMs} + ${epoch})`;
  const isFarAhead = (tick: string, nowMs: string) => `${startOf(tick)} > ${nowMs} + ${toleranceMs}`;
  const lockOn = (sequence: string) => `pg_advisory_xact_lock(${lockClass}, '${sequence}'::regclass::oid::integer)`;

  const statements = `CREATE UNLOGGED SEQUENCE IF NOT EXISTS ${counter}
    MAXVALUE ${(BigInt(finalTick) << BigInt(shift)) + BigInt(mask)} START ${perTick} CACHE 1;
  CREATE SEQUENCE IF NOT EXISTS ${lastTick} MINVALUE 0;
  CREATE SEQUENCE IF NOT EXISTS ${log};
  CREATE UNLOGGED SEQUENCE IF NOT EXISTS ${movedAt} MINVALUE 0;
  CREATE UNLOGGED SEQUENCE IF NOT EXISTS ${lastId} MINVALUE 0 CYCLE;
  GRANT SELECT ON SEQUENCE ${lastId} TO PUBLIC;

  -- PostgreSQL refuses to drop a sequence that this function names. Some migration tools drop those that they do not know.
  CREATE OR REPLACE FUNCTION ${state}_needs() RETURNS regclass[] LANGUAGE sql
  RETURN ARRAY[${sequences.map((sequence) => `'${sequence}'::regclass`).join(', ')}];

  -- The ID for a value of the counter, or null if its tick is spent, over, or too far ahead.
  CREATE OR REPLACE FUNCTION ${state}_of(drawn bigint) RETURNS bigint LANGUAGE sql
  RETURN CASE
    WHEN (drawn & ${mask}) < ${perTick}
      AND width_bucket(${clockMs} - ${startOf(`(drawn >> ${shift})`)}, ${-toleranceMs}, ${tickMs}, 1) = 1
      -- A commit flushes the log, with the record of this tick, only if its transaction has written to the log.
      -- Having a transaction ID does not show that: a write to a temporary or unlogged table gives one too.
      AND (current_setting('flakepool.logged', true) = '1' OR set_config('flakepool.logged', setval('${log}', 1)::text, true) = '1')
      AND ${setLastval(drawnId)}
    THEN ${drawnId}
  END;

  -- Moves the counter to a new tick, and gives an ID.
  CREATE OR REPLACE FUNCTION ${witness} RETURNS bigint LANGUAGE plpgsql
  SET search_path = pg_catalog, pg_temp AS $advance$
  DECLARE
    drawn bigint; id bigint; clock_ms float8; due_ms bigint; present bigint; spent bigint; tick bigint; n bigint;
  BEGIN
    LOOP
      BEGIN
        PERFORM ${lockOn(counter)};
        drawn := nextval('${counter}');
        id := ${state}_of(drawn);
        IF id IS NULL THEN
          clock_ms := ${clockMs};
          present := floor((clock_ms - ${epoch}) / ${tickMs});
          -- The constant is the tick of the reservation, up to which a pool may have had this worker ID.
          SELECT greatest(drawn >> ${shift}, last_value, ${Math.floor((spentMs - epoch) / tickMs)}) INTO spent FROM ${lastTick};
          IF drawn >> ${shift} = 0 THEN
            -- New, or reset by a crash. Transactions that never committed may have had ticks that the log has lost.
            SELECT greatest(spent, present, last_value + ${marginTicks}) INTO spent FROM ${lastTick};
          END IF;
          tick := greatest(present, spent + 1);
          due_ms := ${startOf('tick')};
          IF spent - present > ${marginTicks} THEN
            -- The clock has stepped back. Go on at half its speed until it has caught up.
            SELECT setval('${movedAt}', least(last_value, floor(clock_ms)::bigint)) + ${2 * tickMs} INTO due_ms FROM ${movedAt};
          END IF;
          IF tick > ${finalTick} THEN
            RAISE 'flakepool: the layout has no tick left at %. Check the clock of the server.', clock_timestamp()
              USING ERRCODE = 'sequence_generator_limit_exceeded';
          ELSIF clock_ms >= due_ms AND NOT ${isFarAhead('spent', 'clock_ms')} THEN
            -- Sparse IDs enter their tick at any point of its first quarter, so that they spread over id % n.
            n := CASE WHEN (drawn & ${mask}) < ${perTick} THEN (clock_ms * 1000)::bigint % ${Math.ceil(perTick / 4)} ELSE 0 END;
            PERFORM setval('${lastTick}', tick);
            PERFORM setval('${counter}', (tick << ${shift}) + n), setval('${movedAt}', floor(clock_ms)::bigint);
            id := ${idOf('tick', 'n')};
            PERFORM ${setLastval('id')};
          ELSE
            -- Calls that wait or fail also draw, and their draws must not add up to the next tick.
            PERFORM setval('${counter}', (spent << ${shift}) + ${perTick});
            IF ${isFarAhead('spent', 'clock_ms')} THEN
              RAISE 'flakepool: worker ID ${workerId} is spent up to %, more than ${toleranceMs / 1000} s ahead of the server''s clock, which reads %. If the clock is wrong, set it right. Otherwise keep worker ID ${workerId} reserved for good, and run flakepool sql with a new one. Before its script, run: DROP FUNCTION ${witness}',
                to_timestamp(${startOf('spent')} / 1000.0), to_timestamp(clock_ms / 1000) USING ERRCODE = 'object_not_in_prerequisite_state';
            END IF;
          END IF;
        END IF;
        -- Rolling this block back frees the lock now, as a cancellation would, and keeps the variables.
        RAISE SQLSTATE 'FP000';
      EXCEPTION WHEN SQLSTATE 'FP000' THEN
        IF id IS NOT NULL THEN RETURN id; END IF;
      END;
      IF current_setting('statement_timeout') = '0' THEN
        PERFORM pg_sleep((due_ms - clock_ms) / 1000);
        CONTINUE;
      END IF;
      -- A backward step of the clock prolongs pg_sleep and every timeout by the whole step. So of the callers that have
      -- a limit, one watches the clock and the others sleep on its lock. lock_timeout frees them if that one is frozen.
      BEGIN
        PERFORM set_config('lock_timeout', ceil(due_ms - clock_ms + 1000)::text, true);
        PERFORM ${lockOn(movedAt)};
        WHILE width_bucket(${clockMs}, clock_ms, due_ms, 1) = 1 LOOP END LOOP;
        RAISE SQLSTATE 'FP000';
      EXCEPTION WHEN SQLSTATE 'FP000' OR lock_not_available THEN
      END;
    END LOOP;
  END $advance$;

  -- An earlier function may be minting with such a lead. Then fail here, with the way out, and leave it working.
  PERFORM ${witness} FROM ${lastTick} WHERE ${isFarAhead('last_value', clockMs)};`;

  const body = `DECLARE
    drawn bigint := pg_catalog.nextval('${counter}');
  BEGIN
    RETURN coalesce(${state}_of(drawn), ${witness});
  END`;

  return { sequences, helpers: [`${state}_needs()`, `${state}_of(bigint)`, witness], witness, statements, body };
}
