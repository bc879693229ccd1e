apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: RayCluster}
    patch: |
      - {op: test, path: /spec/workerGroupSpecs/1/groupName, value: gpu}
      - {op: remove, path: /spec/workerGroupSpecs/1}
      - {op: replace, path: /spec/headGroupSpec/template/spec/containers/0/env/0/value, value: "0"}
      - op: replace
        path: /spec/headGroupSpec/template/spec/containers/0/resources
        value:
          requests: {cpu: "1", memory: 8Gi}
          limits: {cpu: "2", memory: 8Gi}
      - op: replace
        path: /spec/workerGroupSpecs/0/template/spec/containers/0/resources
        value:
          requests: {cpu: "4", memory: 16Gi, ephemeral-storage: 10Gi}
          limits: {cpu: "4", memory: 16Gi}
