# Replicas that share one PostgreSQL. docs/guides/kubernetes.md shows how to create the two secrets.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tallymark
spec:
  replicas: 3
  selector:
    matchLabels:
      app: tallymark
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app: tallymark
    spec:
      # The drain, 8 seconds for the requests under way, and 2 to release the leases.
      terminationGracePeriodSeconds: 30
      # The service's variables would begin with TALLYMARK_, as the program's settings do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: tallymark
      containers:
        - name: tallymark
          image: tallymark
          args: [serve, --config, /etc/tallymark/config/tallymark.toml]
          env:
            - name: TALLYMARK_STORE
              valueFrom:
                secretKeyRef:
                  name: tallymark-store
                  key: url
          ports:
            - name: http
              containerPort: 18001
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            failureThreshold: 30
          # It does not ask the store, since a restart does not bring a database back.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 3
          # A suspended store still serves ids, and its repairs must reach a pod.
          readinessProbe:
            httpGet:
              path: /readyz?for=ids
              port: http
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          resources:
            requests:
              cpu: 250m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/tallymark/config
              readOnly: true
            - name: tokens
              mountPath: /etc/tallymark/tokens
              readOnly: true
            # A large snapshot, as for a backup, is kept here while it is sent.
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: config
          configMap:
            name: tallymark-config
        - name: tokens
          secret:
            secretName: tallymark-tokens
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: tallymark
spec:
  selector:
    app: tallymark
  ports:
    - name: http
      port: 18001
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tallymark
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: tallymark
