# The one pod specification. The RayJobs in ../jobs and `vorba k8s submit` both copy it.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: vorba
spec:
  rayVersion: 2.61.0
  authOptions:
    mode: token # KubeRay makes the token, in a Secret named after the cluster
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300 # a new worker has to fetch its weights again
    securityContext: &container-security
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # the head runs the driver and takes no other work
      num-gpus: "0"
      dashboard-host: 0.0.0.0
      object-store-memory: "2000000000"
      object-spilling-directory: /spill
    template:
      metadata:
        labels: &labels
          app.kubernetes.io/part-of: vorba
        annotations:
          <<: &scrape {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
          cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
          karpenter.sh/do-not-disrupt: "true"
      spec:
        serviceAccountName: vorba
        automountServiceAccountToken: true # for the autoscaler
        securityContext: &pod-security
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          fsGroup: 1000
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray
            image: vorba-cpu
            securityContext: *container-security
            envFrom: &storage-credentials
              - secretRef: {name: vorba-s3, optional: true}
            env:
              - {name: VORBA_MAX_GPUS, value: "1"} # what the GPU group can grow to
              - &hub-token
                name: HF_TOKEN
                valueFrom:
                  secretKeyRef: {name: vorba-hub, key: token, optional: true}
              - &cache {name: XDG_CACHE_HOME, value: /cache}
              # Prometheus cannot know each job's token. The NetworkPolicy guards the port instead.
              - &open-metrics {name: RAY_AUTH_SKIP_METRICS, value: "1"}
              # Or Ray ends a task's process between packs, and the next one imports it all again.
              - &keep-idle {name: RAY_idle_worker_killing_time_threshold_ms, value: "300000"}
            resources:
              requests: {cpu: "2", memory: 16Gi, ephemeral-storage: 20Gi}
              limits: {cpu: "4", memory: 16Gi}
            volumeMounts: &mounts
              - {name: shared-memory, mountPath: /dev/shm}
              - {name: spill, mountPath: /spill}
              - {name: model-cache, mountPath: /cache}
        volumes: &volumes
          - {name: shared-memory, emptyDir: {medium: Memory}}
          - {name: spill, emptyDir: {sizeLimit: 100Gi}}
          - {name: model-cache, emptyDir: {sizeLimit: 40Gi}}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 2
      rayStartParams: &worker-start
        object-spilling-directory: /spill
      template:
        metadata:
          labels: *labels
          annotations: *scrape
        spec:
          serviceAccountName: vorba
          automountServiceAccountToken: false
          securityContext: *pod-security
          containers:
            - name: ray
              image: vorba-cpu
              securityContext: *container-security
              envFrom: *storage-credentials
              env: [*hub-token, *cache, *open-metrics, *keep-idle]
              resources:
                requests: {cpu: "8", memory: 24Gi, ephemeral-storage: 30Gi}
                limits: {cpu: "8", memory: 24Gi}
              volumeMounts: *mounts
          volumes: *volumes
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 1
      rayStartParams: *worker-start
      template:
        metadata:
          labels: *labels
          annotations: *scrape
        spec:
          serviceAccountName: vorba
          automountServiceAccountToken: false
          securityContext: *pod-security
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray
              image: vorba-gpu
              securityContext: *container-security
              envFrom: *storage-credentials
              env: [*hub-token, *cache, *open-metrics, *keep-idle]
              resources:
                requests: {cpu: "10", memory: 64Gi, ephemeral-storage: 50Gi, nvidia.com/gpu: "1"}
                limits: {cpu: "10", memory: 64Gi, nvidia.com/gpu: "1"}
              volumeMounts: *mounts
          volumes: *volumes
