import { defineLease, type Lease, type LeaseOptions } from '../../lease.js';
import type { Advice } from '../advice.js';
import type { SelectiveStore } from './checked-store.js';
import { adaptedKind } from './custom.js';
import { headerKey } from './entry.js';
import { ApiClient, type ApiResponse, type KubernetesApi } from './kubernetes-api.js';

export interface KubernetesLeaseOptions extends LeaseOptions {
  /** Default: the pod's own cluster, service account and namespace. */
  api?: KubernetesApi;
}

const namespaceLabel = 'flakepool/namespace';
const keyLabel = 'flakepool/key';
const valueAnnotation = 'flakepool/value';
const leaseCount = 'count/leases.coordination.k8s.io';
const quotaExceeded = /exceeded quota/;

const advice: readonly Advice[] = [
  [/^401 /, 'Check the token. If it rotates, give api.token a function that reads it.', 'passing'],
  [
    quotaExceeded,
    "Raise the Kubernetes namespace's quota of Lease objects. Delete none of flakepool's: IDs could repeat.",
  ],
  [/^403 .*(quota|terminated)/, "Check the Kubernetes namespace's state and its quota of Lease objects."],
  // A Role that is applied together with its pods may reach the API server's cache after them.
  [/^403 /, 'Allow the service account to list, create and patch leases, as in the manual of stores.', 'passing'],
  [/^404 /, 'Check the URL, and that the Kubernetes namespace exists.'],
  [/^429 /, 'The API server is limiting requests. Lease fewer worker IDs, or raise ttlMs.', 'passing'],
  [/CERT|SIGNATURE|certificate/, "Check api.ca, and that the server's certificate names its host."],
];

/** Keeps apart the pools that share a Kubernetes namespace, in Lease objects that outlive their pods. */
export function kubernetesLease(options: KubernetesLeaseOptions = {}): Lease {
  const client = new ApiClient(options?.api === undefined ? {} : options.api);
  const kind = adaptedKind('kubernetesLease', kubernetesStore(client), `${client.url} ${client.namespace}`);
  return defineLease({ ...kind, extraOptions: ['api'] }, options);
}

/** One object for each entry. None has an owner reference, so the garbage collector leaves them alone. */
export function kubernetesStore(client: ApiClient): SelectiveStore {
  const leases = `/apis/coordination.k8s.io/v1/namespaces/${client.namespace}/leases`;
  // Names and labels are short, and allow fewer characters than a namespace may have.
  const { createHash } = process.getBuiltinModule('node:crypto');
  const digestOf = (namespace: string) => createHash('sha256').update(namespace).digest('hex').slice(0, 24);
  const prefixOf = (namespace: string) => `flakepool-${digestOf(namespace)}-`;
  async function select(labels: string): Promise<{ metadata: ObjectMeta }[]> {
    const response = await client.request('GET', `${leases}?labelSelector=${encodeURIComponent(labels)}`);
    return Object(bodyOf(response, 'LeaseList')).items;
  }

  return {
    name: 'Kubernetes',
    advice,
    async list(namespace, keys) {
      const selector = `${namespaceLabel}=${digestOf(namespace)}${keys ? `,${keyLabel} in (${keys})` : ''}`;
      const prefix = prefixOf(namespace);
      return (await select(selector))
        .filter(({ metadata }) => metadata.name.startsWith(prefix))
        .map(({ metadata }) => [metadata.name.slice(prefix.length), metadata.annotations?.[valueAnnotation] ?? '']);
    },
    async compareAndSet(namespace, key, expected, value) {
      const objectName = prefixOf(namespace) + key;
      const path = `/metadata/annotations/${valueAnnotation.replace('/', '~1')}`;
      const response = await (expected === undefined
        ? client.request('POST', leases, {
            apiVersion: 'coordination.k8s.io/v1',
            kind: 'Lease',
            metadata: {
              name: objectName,
              labels: { [namespaceLabel]: digestOf(namespace), [keyLabel]: key },
              annotations: { [namespaceLabel]: namespace, [valueAnnotation]: value },
            },
          })
        : // The server applies a patch to the latest object or not at all.
          client.request('PATCH', `${leases}/${objectName}`, [
            { op: 'test', path, value: expected },
            { op: 'replace', path, value },
          ]));
      if (isMismatch(response, expected)) return false;
      return Object(bodyOf(response, 'Lease')).metadata?.annotations?.[valueAnnotation] === value;
    },
    now: () => client.timeMs(`${leases}?limit=1`),
    async namespaces() {
      return (await select(`${keyLabel}=${headerKey}`)).flatMap(
        ({ metadata }) => metadata.annotations?.[namespaceLabel] ?? [],
      );
    },
    async roomForRecords() {
      try {
        const response = await client.request('GET', `/api/v1/namespaces/${client.namespace}/resourcequotas`);
        return Math.min(...Object(bodyOf(response, 'ResourceQuotaList')).items.map(roomUnder));
      } catch {
        // The Role need not allow this.
        return 0;
      }
    },
    fullMessage: quotaExceeded,
  };
}

interface ObjectMeta {
  name: string;
  annotations?: Record<string, string>;
}

type Quantities = Record<string, string | undefined>;

/** A quota has no count until its controller has made one, and allows nothing meanwhile. */
function roomUnder({ spec, status }: Partial<Record<'spec' | 'status', { hard?: Quantities; used?: Quantities }>>) {
  const limits = [spec, status].flatMap((part) => part?.hard?.[leaseCount] ?? []).map(countOf);
  if (limits.length === 0) return Number.POSITIVE_INFINITY;
  return Math.max(0, Math.min(...limits) - countOf(status?.used?.[leaseCount])) || 0;
}

/** The server writes 2000 as "2k". NaN for what is not a count. */
function countOf(quantity = ''): number {
  const [, digits, prefix, binary] = /^(\d+(?:e\d+)?)([kKMGT]?)(i?)$/.exec(quantity) ?? [];
  return Number(digits) * (binary ? 1024 : 1000) ** (prefix ? 'KMGT'.indexOf(prefix.toUpperCase()) + 1 : 0);
}

function isMismatch({ status, body }: ApiResponse, expected: string | undefined): boolean {
  // Rivals for the count of a quota get 409 too.
  if (expected === undefined) return status === 409 && Object(body).reason !== 'Conflict';
  // A failed test is 422. So is the refusal of an admission policy, but that gives its causes.
  return status === 404 || (status === 422 && !Object(body).details?.causes?.length);
}

function bodyOf({ status, body }: ApiResponse, kind: string): unknown {
  const { kind: given, message } = Object(body);
  if (status < 300 && given === kind) return body;
  const reason = given === 'Status' ? String(message).slice(0, 500) : `the response is not a ${kind}`;
  throw Object.assign(new Error(`${reason} (HTTP ${status})`), { code: status });
}
