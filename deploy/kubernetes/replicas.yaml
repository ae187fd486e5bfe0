# Two replicas that share a Valkey. Point an Ingress with TLS at the Service
# sap-mcp. Apply settings.yaml, and:
#
#   password=$(openssl rand -hex 24)
#   kubectl create secret generic sap-mcp --from-file=sap-password \
#     --from-literal=mcp-secret="$(openssl rand -base64 32)" \
#     --from-literal=redis-password="$password" \
#     --from-literal=redis-url="redis://:$password@valkey:6379"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sap-mcp
spec:
  replicas: 2
  selector:
    matchLabels: {app: sap-mcp}
  template:
    metadata:
      labels: {app: sap-mcp}
    spec:
      terminationGracePeriodSeconds: 70
      automountServiceAccountToken: false
      containers:
        - name: mcp
          image: caddy-sap-mcp # built from deploy/Dockerfile
          args: [run, --config, /etc/caddy/replicas.Caddyfile]
          envFrom:
            - configMapRef: {name: sap-mcp}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /health, port: http}
            initialDelaySeconds: 15
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
          resources:
            requests: {cpu: 50m, memory: 96Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /run/sap-mcp, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: secrets
          secret: {secretName: sap-mcp}
        - name: data
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: sap-mcp
spec:
  selector: {app: sap-mcp}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: valkey
spec:
  serviceName: valkey
  selector:
    matchLabels: {app: valkey}
  template:
    metadata:
      labels: {app: valkey}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999}
      containers:
        - name: valkey
          image: valkey/valkey:8
          # A write record that is lost or evicted could let a write be posted twice.
          args: [--requirepass, $(PASSWORD), --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: sap-mcp, key: redis-password}
          ports:
            - {name: valkey, containerPort: 6379}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: valkey
spec:
  selector: {app: valkey}
  ports:
    - {name: valkey, port: 6379}
