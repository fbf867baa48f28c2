# The gate as a sidecar, for Kubernetes 1.30 or later. Replicas must share the secret, or they reject each other's passes:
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
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: site }
  template:
    metadata:
      labels: { app: site }
    spec:
      terminationGracePeriodSeconds: 45
      securityContext:
        fsGroup: 65532
      containers:
        - name: site
          image: nginx:stable-alpine
          readinessProbe:
            tcpSocket: { port: 80 }
          # The site outlasts the gate's sleep and its shutdown_time of 25 s.
          lifecycle:
            preStop: { sleep: { seconds: 35 } }
        - name: crawlgate
          image: crawlgate:0.2.0 # built from the Dockerfile, and pushed to your registry
          ports:
            - { name: http, containerPort: 8080 }
          readinessProbe:
            tcpSocket: { port: http }
          # Requests keep coming until the ingress hears that the pod is ending.
          lifecycle:
            preStop: { sleep: { seconds: 10 } }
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
