apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: RayCluster}
    patch: |
      # These two numbers go together: the group's size, and VORBA_MAX_GPUS.
      - {op: replace, path: /spec/workerGroupSpecs/1/maxReplicas, value: 8}
      - {op: replace, path: /spec/headGroupSpec/template/spec/containers/0/env/0/value, value: "8"}
      - {op: replace, path: /spec/workerGroupSpecs/0/maxReplicas, value: 4}
      # The label comes from NVIDIA's GPU feature discovery. On GKE use
      # cloud.google.com/gke-accelerator: nvidia-a100-80gb.
      - op: add
        path: /spec/workerGroupSpecs/1/template/spec/nodeSelector
        value: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB}
      # Publishing holds the metadata of every clip on the head.
      - op: replace
        path: /spec/headGroupSpec/template/spec/containers/0/resources
        value:
          requests: {cpu: "2", memory: 32Gi, ephemeral-storage: 20Gi}
          limits: {cpu: "4", memory: 32Gi}
