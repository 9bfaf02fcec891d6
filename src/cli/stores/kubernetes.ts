import type { LeaseOptions } from '../../lease/lease.js';
import { kubernetesLease } from '../../lease/stores/compare-and-set/kubernetes.js';
import type { Connection, StoreUrl } from './connection.js';

/** The path, if there is one, is the Kubernetes namespace. */
export async function openKubernetes({ path }: StoreUrl, options: LeaseOptions): Promise<Connection> {
  // Its sockets never hold the process open.
  return { lease: kubernetesLease({ ...options, api: { namespace: path || undefined } }), close: async () => {} };
}
