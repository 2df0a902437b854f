# A replicated group of three. docs/containers.md has the steps.

# The address that clients are given. It outlives every pod, so routes never go stale.
apiVersion: v1
kind: Service
metadata:
  name: apogee
  labels: { app.kubernetes.io/name: apogee }
spec:
  selector: { app.kubernetes.io/name: apogee }
  ports:
    - { name: nameserver, port: 9876 }
    - { name: vip, port: 10909 }
    - { name: broker, port: 10911 }
    - { name: grpc, port: 8081 }
    - { name: kafka, port: 9092 }
    - { name: http, port: 8080 }
---
apiVersion: v1
kind: Service
metadata:
  name: apogee-peers
  labels: { app.kubernetes.io/name: apogee }
spec:
  clusterIP: None
  # A member is ready once there is a leader, and to elect one they must find each other.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: apogee }
  ports:
    - { name: peer, port: 10912 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: apogee
  labels: { app.kubernetes.io/name: apogee }
spec:
  serviceName: apogee-peers
  # The same as in APOGEE_PEERS. Scaling alone changes no group.
  replicas: 3
  # One at a time, the first would wait for a leader and the others for the first.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: apogee }
  template:
    metadata:
      labels: { app.kubernetes.io/name: apogee }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          # Make this required where there are three nodes: two members on one fail together.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: { app.kubernetes.io/name: apogee }
      containers:
        - name: apogee
          # Build it from the Dockerfile, and name your own registry.
          image: localhost/apogee:local
          args: [serve]
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            # Kafka's clients are told these names, which work from any namespace.
            - name: APOGEE_PEERS
              value: apogee-0.apogee-peers.$(NAMESPACE).svc,apogee-1.apogee-peers.$(NAMESPACE).svc,apogee-2.apogee-peers.$(NAMESPACE).svc
            - { name: APOGEE_ADVERTISE, value: "apogee.$(NAMESPACE).svc" }
            - { name: APOGEE_CLUSTER_SECRET_FILE, value: /etc/apogee/cluster-secret }
            - { name: APOGEE_LOG_FORMAT, value: json }
          ports:
            - { name: nameserver, containerPort: 9876 }
            - { name: vip, containerPort: 10909 }
            - { name: broker, containerPort: 10911 }
            - { name: peer, containerPort: 10912 }
            - { name: grpc, containerPort: 8081 }
            - { name: kafka, containerPort: 9092 }
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # A member is ready once it has caught up, and only then does an update take the next.
          # An election is over before three probes have failed, so it empties no Service.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          lifecycle:
            # Serve on until every node has taken this pod out of the Service.
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/apogee }
            - { name: secret, mountPath: /etc/apogee, readOnly: true }
      volumes:
        - name: secret
          secret: { secretName: apogee, defaultMode: 0440 }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: apogee
  labels: { app.kubernetes.io/name: apogee }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: apogee }
