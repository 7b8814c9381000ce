# A pair on a shared volume. First build and push the image, name it below, and make the login:
#
#   kubectl create secret generic baton --from-literal=BATON_USER=admin --from-literal=BATON_PASSWORD=...
#
# Clients use failover:(tcp://baton-0.baton:61616,tcp://baton-1.baton:61616).
# The console takes the same login: kubectl port-forward baton-0 8161
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: baton
spec:
  # The storage class must show POSIX locks to every host, as NFSv4 and CephFS do.
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: v1
kind: Service
metadata:
  name: baton
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: baton
  ports:
    - { name: openwire, port: 61616 }
    - { name: stomp, port: 61613 }
    - { name: admin, port: 8161 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: baton
spec:
  serviceName: baton
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: baton
  template:
    metadata:
      labels:
        app: baton
    spec:
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: baton
      containers:
        - name: baton
          image: example.com/your-team/baton:latest
          envFrom:
            - secretRef:
                name: baton
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            # A pod's bare host name means nothing to the other pods.
            - name: BATON_ADMIN_URL
              value: http://$(POD_NAME).baton:8161
          ports:
            - { name: openwire, containerPort: 61616 }
            - { name: stomp, containerPort: 61613 }
            - { name: admin, containerPort: 8161 }
          # Both probes ask /healthz. A slave fails /readyz, and a rolling update would wait for it for ever.
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
          readinessProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 2
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: baton
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: baton
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: baton
