# Workers and ingest on a Kafka with SCRAM over TLS. Set the image and the brokers, and create the two
# Secrets as docs/deployment.md shows.
apiVersion: v1
kind: ConfigMap
metadata:
  name: orderstate
data:
  ORDERSTATE_BROKERS: kafka.example.com:9093
  ORDERSTATE_NAMESPACE: orderstate
  ORDERSTATE_KAFKA_SECURITY_PROTOCOL: SASL_SSL
  ORDERSTATE_KAFKA_SSL_CA_LOCATION: /secrets/kafka-ca.pem
  ORDERSTATE_KAFKA_SASL_MECHANISM: SCRAM-SHA-512
  ORDERSTATE_KAFKA_SASL_USERNAME_FILE: /secrets/kafka-username
  ORDERSTATE_KAFKA_SASL_PASSWORD_FILE: /secrets/kafka-password
---
# The volumes are caches. They spare a restarted worker from reading its changelogs again.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orderstate-worker
spec:
  serviceName: orderstate-worker
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: orderstate-worker}
  template:
    metadata:
      labels: {app: orderstate-worker}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: registry.example.com/orderstate:0.2.0
          args: [worker]
          envFrom:
            - configMapRef: {name: orderstate}
          env:
            - {name: STRIPE_API_KEY_FILE, value: /secrets/stripe-api-key}
            - {name: ORDERSTATE_DATA_DIR, value: /data}
            - {name: ORDERSTATE_HTTP_HOST, value: 0.0.0.0}
            - {name: ORDERSTATE_HTTP_PORT, value: "9464"}
            - {name: ORDERSTATE_HTTP_TOKEN_FILE, value: /secrets/status-token}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: secrets, secret: {secretName: orderstate-worker, defaultMode: 0440}}
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: orderstate-worker
spec:
  clusterIP: None
  selector: {app: orderstate-worker}
  ports:
    - {name: http, port: 9464}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orderstate-ingest
spec:
  replicas: 2
  selector:
    matchLabels: {app: orderstate-ingest}
  template:
    metadata:
      labels: {app: orderstate-ingest}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: ingest
          image: registry.example.com/orderstate:0.2.0
          args: [ingest, --host, 0.0.0.0, --port, "8080"]
          envFrom:
            - configMapRef: {name: orderstate}
          env:
            - {name: STRIPE_WEBHOOK_SECRET_FILE, value: /secrets/stripe-webhook-secret}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - {name: secrets, secret: {secretName: orderstate-ingest, defaultMode: 0440}}
---
# Route only /webhooks/ to it from outside, through a proxy that ends TLS.
apiVersion: v1
kind: Service
metadata:
  name: orderstate-ingest
spec:
  selector: {app: orderstate-ingest}
  ports:
    - {name: http, port: 8080}
