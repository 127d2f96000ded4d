# Three members with mutual TLS, in any namespace. docs/operations.md says how to make the Secret tenure-tls.

# Gives each member its name.
apiVersion: v1
kind: Service
metadata:
  name: tenure
  labels: &labels
    app.kubernetes.io/name: tenure
spec:
  clusterIP: None
  # No member is ready until it has found the others.
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - { name: client, port: 2379 }
    - { name: peer, port: 2380 }
    - { name: metrics, port: 2381 }
---
# One address for clients, which leads only to members that are ready.
apiVersion: v1
kind: Service
metadata:
  name: tenure-client
  labels: &labels
    app.kubernetes.io/name: tenure
spec:
  selector: *labels
  ports:
    - { name: client, port: 2379 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tenure
  labels: &labels
    app.kubernetes.io/name: tenure
spec:
  maxUnavailable: 1
  selector:
    matchLabels: *labels
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tenure
  labels: &labels
    app.kubernetes.io/name: tenure
spec:
  serviceName: tenure
  replicas: 3
  # One at a time would wait for ever: the first is not ready until the others have started.
  podManagementPolicy: Parallel
  # RollingUpdate ignores the disruption budget, and stops a member though another is down. Evict them instead.
  updateStrategy:
    type: OnDelete
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise every start would open the data to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: *labels
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels: *labels
      containers:
        - name: tenure
          # Build it from deploy/Dockerfile, and push it to a registry of yours.
          image: registry.example/tenure:0.1.0
          args:
            - serve
            - --name=$(POD)
            - --data-dir=/var/lib/tenure/data
            - --listen-client-urls=https://0.0.0.0:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --advertise-client-urls=https://$(POD).$(DOMAIN):2379
            - --initial-advertise-peer-urls=https://$(POD).$(DOMAIN):2380
            - --initial-cluster=tenure-0=https://tenure-0.$(DOMAIN):2380,tenure-1=https://tenure-1.$(DOMAIN):2380,tenure-2=https://tenure-2.$(DOMAIN):2380
            - --cert-file=/etc/tenure/tls.crt
            - --key-file=/etc/tenure/tls.key
            - --trusted-ca-file=/etc/tenure/ca.crt
            - --client-cert-auth
            - --peer-cert-file=/etc/tenure/tls.crt
            - --peer-key-file=/etc/tenure/tls.key
            - --peer-trusted-ca-file=/etc/tenure/ca.crt
            # A pod comes back with its volume, however late, and a removed member could not.
            - --autopilot-dead-after=off
          env:
            - name: POD
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - name: DOMAIN
              value: tenure.$(NAMESPACE).svc
            # Half of the memory limit. Change them together.
            - name: NODE_OPTIONS
              value: --max-old-space-size=1024
          resources:
            # No limit on CPU: a throttled member misses its heartbeats.
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
          ports:
            - { name: client, containerPort: 2379 }
            - { name: peer, containerPort: 2380 }
            - { name: metrics, containerPort: 2381 }
          # The metrics port asks for no certificate, and answers while the member reads its data.
          livenessProbe:
            httpGet: { path: /livez, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 6
            failureThreshold: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/tenure }
            - { name: tls, mountPath: /etc/tenure, readOnly: true }
      volumes:
        - name: tls
          # The mode is 0440.
          secret: { secretName: tenure-tls, defaultMode: 288 }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
