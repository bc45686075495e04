# All that a pool needs, in the namespace of its pods. Bind it to whoever runs the gateway.
# It reaches every pod of that namespace and the Secrets that they can mount, so give the pool one of its own.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: meanwhile-pool
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    # A WebSocket needs `get`, and from Kubernetes 1.35 `create` too.
    verbs: [create, get]
