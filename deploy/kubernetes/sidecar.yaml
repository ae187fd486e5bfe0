# The gateway beside your own proxy, which forwards /mcp and
# /.well-known/oauth-protected-resource to 127.0.0.1:8080. Apply settings.yaml, and:
#
#   kubectl create secret generic sap-mcp --from-file=sap-password
#
# There is no readiness probe, so that SAP being down never takes your proxy out.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingress
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: ingress}
  template:
    metadata:
      labels: {app: ingress}
    spec:
      terminationGracePeriodSeconds: 70
      automountServiceAccountToken: false
      securityContext: {fsGroup: 65532}
      containers:
        - name: proxy
          image: your-ingress
        - name: mcp
          image: caddy-sap-mcp # built from deploy/Dockerfile
          args: [run, --config, /etc/caddy/sidecar.Caddyfile]
          envFrom:
            - configMapRef: {name: sap-mcp}
          ports:
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /health, port: probes}
            initialDelaySeconds: 15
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
        - name: data # write records must outlive the pod
          persistentVolumeClaim: {claimName: sap-mcp}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sap-mcp
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
