# The gate as a sidecar. Replicas must share the secret, or they reject each other's passes:
#   kubectl create secret generic crawlgate --from-literal=secret="$(openssl rand -hex 32)"
apiVersion: v1
kind: ConfigMap
metadata:
  name: crawlgate
data:
  crawlgate.toml: |
    upstream = "http://127.0.0.1:80"
    trusted_proxies = ["private"]  # the ingress

    [challenge]
    secret_file = "/run/secrets/crawlgate/secret"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: site
spec:
  replicas: 2
  selector:
    matchLabels: { app: site }
  template:
    metadata:
      labels: { app: site }
    spec:
      securityContext:
        fsGroup: 65532
      containers:
        - name: site
          image: nginx:stable-alpine
        - name: crawlgate
          image: crawlgate:0.2.0 # built from the Dockerfile, and pushed to your registry
          ports:
            - { name: http, containerPort: 8080 }
          readinessProbe:
            tcpSocket: { port: http }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          # No subPath: files mounted that way never get updates.
          volumeMounts:
            - { name: config, mountPath: /etc/crawlgate, readOnly: true }
            - { name: secret, mountPath: /run/secrets/crawlgate, readOnly: true }
            - { name: data, mountPath: /var/lib/crawlgate }
      volumes:
        - { name: data, emptyDir: {} }
        - name: config
          configMap: { name: crawlgate }
        - name: secret
          secret: { secretName: crawlgate, defaultMode: 0440 }
---
apiVersion: v1
kind: Service
metadata:
  name: site
spec:
  selector: { app: site }
  ports:
    - { port: 80, targetPort: http }
