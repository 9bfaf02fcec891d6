// Whether this process looks deployed. Its replicas would then each have a default lease directory of their own.
import { fs } from './files.js';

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

export const isProduction = () => process.env.NODE_ENV === 'production';

/** Where the process runs, in words that follow "runs", if replicas are to be expected there. */
export function replicatedPlace(): string | undefined {
  const platform = Object.entries(replicatedPlatforms).find(([variable]) => process.env[variable])?.[1];
  if (platform) return `on ${platform}`;
  if (firstProcessIsNode()) return 'in a container whose first process is Node';
  return isProduction() && isContainer() ? 'in a container with NODE_ENV=production' : undefined;
}

/** Docker and Podman each leave a file. Other runtimes show only in the host name that they mount. */
export function isContainer(): boolean {
  const hasMark = ['/.dockerenv', '/run/.containerenv'].some((path) => ifReadable(() => fs.existsSync(path)));
  return hasMark || Boolean(ifReadable(() => fs.readFileSync('/proc/self/mountinfo').includes(' /etc/hostname ')));
}

/** Only in a container can it be. npm and others change their command line, and another user's program is hidden. */
function firstProcessIsNode(): boolean {
  const program = ifReadable(() => fs.readlinkSync('/proc/1/exe'));
  const name = program ?? ifReadable(() => fs.readFileSync('/proc/1/cmdline', 'utf8').split(/[\0 ]/)[0]) ?? '';
  return program === process.execPath || /(^|\/)(node|nodejs|npm|pnpm|yarn)$/.test(name) || process.pid === 1;
}

/** Other systems have no such files, and Node's permission model may hide them. */
export function ifReadable<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
