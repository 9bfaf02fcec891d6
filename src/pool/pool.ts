// The two ways to get a pool.

import type { CallOptions } from '../abort.js';
import { invalidOption } from '../checks.js';
import { FlakepoolError, type FlakepoolErrorCode, messageOf } from '../errors.js';
import type { Layout } from '../layout/layout.js';
import { Dispatcher } from './dispatcher/dispatcher.js';
import { noLease } from './errors.js';
import { allocatePool, type PoolMemory, type Settings } from './memory/control.js';
import type { ClockScript } from './memory/scripted-clock.js';
import { namedPool } from './named-pools.js';
import { type PoolOptions, type PoolPlan, planPool, poolOptionNames } from './options.js';
import { createReader, type IdReader } from './reader/reader.js';
import { Supply } from './reader/supply.js';
import { handleOf, type PoolHandle } from './share.js';
import { type PoolStats, statsOf } from './stats.js';

/** `code` and `message` are those with which a call would fail if it did not wait. */
export type PoolHealth = { ok: true } | { ok: false; code: FlakepoolErrorCode; message: string };

export interface IdPool<Field extends string = string> extends IdReader, AsyncDisposable {
  /** The worker IDs held now, ascending: none while there is no lease, and others after one is lost. */
  readonly workerIds: readonly number[];
  readonly layout: Layout<Field>;
  /** Resolves when the pool can mint. An abort ends the wait, and the pool goes on starting. */
  ready(options?: CallOptions): Promise<void>;
  /** Whether the pool can mint now. It never waits or throws, and starts a pool that has not started. */
  health(): PoolHealth;
  /** Rejects pending calls, stops the threads and gives the lease back. Final, and safe to repeat. */
  close(): Promise<void>;
  /** A handle that `attachPool` opens in another thread. */
  share(): PoolHandle;
  stats(): PoolStats;
}

export interface NamedPoolOptions<Field extends string = string> extends PoolOptions<Field> {
  /** Default: `'default'`. */
  name?: string;
}

type SnowflakeField = 'timestamp' | 'worker' | 'sequence';

/** Starts a pool, and resolves when it can mint. */
export async function createPool<Field extends string = SnowflakeField>(
  options: PoolOptions<Field> = {},
): Promise<IdPool<Field>> {
  const pool = openPool(options);
  try {
    await pool.ready();
  } catch (error) {
    await pool.close();
    throw error;
  }
  return pool;
}

/** A pool that has not started. Tests pass a `clockScript` to drive its clock. */
export function openPool<Field extends string>(options: PoolOptions<Field>, clockScript?: ClockScript): IdPool<Field> {
  return assemble(planPool('createPool', options), clockScript) as IdPool<Field>;
}

/** This thread's pool of that name, made if there is none. It returns at once, and starts on first use. */
export function getPool<Field extends string = SnowflakeField>(options: NamedPoolOptions<Field> = {}): IdPool<Field> {
  const plan = planPool('getPool', options, [...poolOptionNames, 'name']);
  const { name = 'default' } = options;
  return namedPool(name, plan, (forget) => assemble(plan, undefined, forget)) as IdPool<Field>;
}

function assemble(plan: PoolPlan, clockScript: ClockScript | undefined, onClose?: () => void): IdPool {
  const memory = allocate(plan.settings, clockScript);
  const dispatcher = new Dispatcher(plan, memory);
  const { control } = dispatcher;
  const supply = new Supply(control, dispatcher);

  function close(): Promise<void> {
    if (!control.isClosed()) onClose?.();
    return dispatcher.close();
  }

  function share(): PoolHandle {
    control.checkOpen();
    dispatcher.startNow();
    return handleOf(dispatcher, memory);
  }

  function health(): PoolHealth {
    try {
      control.checkOpen();
      dispatcher.startNow();
      if (control.grant.covers(control.currentTick())) return { ok: true };
      control.grant.noteLapseFelt();
      throw noLease(control, 'The pool is waiting for a lease.');
    } catch (error) {
      if (!(error instanceof FlakepoolError)) throw error;
      return { ok: false, code: error.code, message: error.message };
    }
  }

  const pool: Omit<IdPool, 'workerIds'> = {
    ...createReader(supply),
    layout: plan.layout,
    ready: (options) => dispatcher.ready(options),
    health,
    close,
    share,
    stats: () => statsOf(dispatcher, supply.cache),
    [Symbol.asyncDispose]: close,
  };
  // Defined afterwards: a getter in the literal would make V8 look every method up in a dictionary.
  return Object.defineProperty(pool, 'workerIds', {
    get() {
      dispatcher.startNow();
      return control.grant.read()?.workerIds ?? [];
    },
  }) as IdPool;
}

function allocate(settings: Settings, clockScript: ClockScript | undefined): PoolMemory {
  try {
    return allocatePool(settings, clockScript);
  } catch (error) {
    throw invalidOption(
      `There is no memory for ${settings.slices} rings of ${settings.ringSize} IDs (${messageOf(error)}). ` +
        'Lower ringSize or threads.',
    );
  }
}
