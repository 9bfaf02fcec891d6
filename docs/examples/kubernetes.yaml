# Three replicas of `flakepool serve` that lease their worker IDs from the cluster's own API.
# The image needs flakepool on its path:
#   FROM node:22-slim
#   COPY flakepool-*.tgz /tmp/
#   RUN npm install --global /tmp/flakepool-*.tgz
# Put your image below, then: kubectl apply --namespace NAME --filename kubernetes.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flakepool
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flakepool
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, create, patch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flakepool
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: flakepool
subjects:
  - kind: ServiceAccount
    name: flakepool
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flakepool
spec:
  replicas: 3
  # An old pod goes only when a new one can mint. While the store is down, the old ones go on with their leases.
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: flakepool }
  template:
    metadata:
      labels: { app: flakepool }
    spec:
      serviceAccountName: flakepool
      automountServiceAccountToken: true
      # Otherwise the Service below would set FLAKEPOOL_PORT and the like in each pod.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: flakepool
          image: example.com/flakepool:1
          command: [flakepool]
          args: [serve, --host, 0.0.0.0, --port, "8080", --store, "kubernetes:", --lease-count, "2"]
          ports:
            - { name: http, containerPort: 8080 }
          # Right only because this service does nothing but mint. An application's readiness must not depend on its
          # pool. Add no liveness probe on this path: a restart gives up the lease, and does not mend the store.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: flakepool
spec:
  selector: { app: flakepool }
  ports:
    - { name: http, port: 80, targetPort: http }
