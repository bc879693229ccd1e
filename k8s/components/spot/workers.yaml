# Workers run on spot nodes, and a lost one costs only the pieces that it was reading.
# The head stays off them, since losing it restarts the job. `vorba k8s submit --spot` reads this.
apiVersion: v1
kind: ConfigMap
metadata:
  name: spot-workers
  annotations:
    config.kubernetes.io/local-config: "true" # a source for the replacements; it is not deployed
spec:
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    - {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
    - {key: kubernetes.azure.com/scalesetpriority, operator: Exists, effect: NoSchedule}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: # any one of them
          - matchExpressions: [{key: cloud.google.com/gke-spot, operator: In, values: ["true"]}]
          - matchExpressions: [{key: eks.amazonaws.com/capacityType, operator: In, values: [SPOT]}]
          - matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]
          - matchExpressions:
              - {key: kubernetes.azure.com/scalesetpriority, operator: In, values: [spot]}
  headAffinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: # Azure's spot nodes have a taint that keeps it away
          - matchExpressions:
              - {key: cloud.google.com/gke-spot, operator: NotIn, values: ["true"]}
              - {key: eks.amazonaws.com/capacityType, operator: NotIn, values: [SPOT]}
              - {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
