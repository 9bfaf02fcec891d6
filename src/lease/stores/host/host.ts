import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { invalidOption, show } from '../../../checks.js';
import { defineLease, type Lease, type LeaseOptions, localTtlMs } from '../../lease.js';
import { unusableDirectory } from './files.js';
import { HostStore } from './store.js';

export interface HostLeaseOptions extends LeaseOptions {
  /** Default: `FLAKEPOOL_STATE_DIR`, else the user's state directory. */
  dir?: string;
}

const replicatedPlatforms = {
  KUBERNETES_SERVICE_HOST: 'Kubernetes',
  VERCEL: 'Vercel',
  AWS_LAMBDA_FUNCTION_NAME: 'AWS Lambda',
  ECS_CONTAINER_METADATA_URI: 'Amazon ECS',
  ECS_CONTAINER_METADATA_URI_V4: 'Amazon ECS',
  K_SERVICE: 'Cloud Run',
  CLOUD_RUN_JOB: 'Cloud Run',
  DYNO: 'Heroku',
  FLY_APP_NAME: 'Fly.io',
  RENDER: 'Render',
};

/** Keeps apart the processes that share a directory. Replicas that share none need a network store. */
export function hostLease(options: HostLeaseOptions = {}): Lease {
  const given: unknown = options?.dir;
  if (given !== undefined && (typeof given !== 'string' || given === '' || given.includes('\0'))) {
    throw invalidOption(`dir must be the path of a directory, not ${show(given)}. Leave it out for the default.`);
  }
  const dir = resolve(given ?? (process.env.FLAKEPOOL_STATE_DIR || join(userStateDir(), 'flakepool')));
  // FLAKEPOOL_STATE_DIR shows no plan for replicas: people set it only to get past a read-only home.
  const unplanned = given === undefined && options?.among === undefined;
  return defineLease(
    {
      name: 'hostLease',
      defaultTtlMs: localTtlMs,
      place: dir,
      extraOptions: ['dir'],
      open: (scope) => new HostStore({ dir, scope }),
      caution: unplanned ? replicaCaution : undefined,
    },
    options,
  );
}

function userStateDir(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  const set = process.platform === 'win32' ? LOCALAPPDATA : XDG_STATE_HOME;
  if (set && isAbsolute(set)) return set;
  try {
    const home = homedir();
    // A relative path would give each working directory leases of its own.
    if (!isAbsolute(home)) throw new Error(`the home directory is ${show(home)}`);
    return join(home, process.platform === 'darwin' ? 'Library/Application Support' : '.local/state');
  } catch (error) {
    throw unusableDirectory("under the user's home", error);
  }
}

function replicaCaution(): string | undefined {
  const platform = Object.entries(replicatedPlatforms).find(([variable]) => process.env[variable])?.[1];
  const leases = `${platform === 'Kubernetes' ? 'kubernetesLease, which needs no other service, or ' : ''}redisLease or postgresLease`;
  return (
    platform &&
    `hostLease is running on ${platform}, where replicas share no directory and so can mint the same IDs. Use ` +
      `${leases}. Or give each replica its own range with among, or, if they do share this directory, name it with ` +
      'the dir option.'
  );
}
