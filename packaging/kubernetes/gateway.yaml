# A gateway in the cluster, for HTTP clients. Commands run in the pods of its pools, never in its own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: meanwhile-gateway
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: meanwhile-gateway
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: meanwhile-pool}
subjects:
  - {kind: ServiceAccount, name: meanwhile-gateway}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: meanwhile-gateway
data:
  config.json5: |
    {
      gateway: {listen: "0.0.0.0:8080", allowRemote: true},
      tools: {exec: {host: "node"}},
    }
---
# It keeps the tokens and the pools, by which the next gateway knows its own pods.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: meanwhile-gateway
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: meanwhile-gateway
spec:
  # One gateway owns the state and the sessions.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: meanwhile-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: meanwhile-gateway}
    spec:
      serviceAccountName: meanwhile-gateway
      enableServiceLinks: false
      # It deletes its pods before it leaves.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10000
        runAsGroup: 10000
        fsGroup: 10000
        # Otherwise each start would open the private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: meanwhile-gateway
          command: [meanwhile, serve, --config, /config/config.json5]
          env:
            - {name: HOME, value: /state}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          resources:
            # Each pod of a pool adds a kubectl here. This is for ten.
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: state, persistentVolumeClaim: {claimName: meanwhile-gateway}}
        - {name: config, configMap: {name: meanwhile-gateway}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: meanwhile-gateway
spec:
  selector: {app.kubernetes.io/name: meanwhile-gateway}
  ports:
    - {name: http, port: 8080, targetPort: http}
