# Instead of S3: the ReadWriteMany claim `vorba-data`, which you create, at /data on every node.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: RayCluster}
    patch: |
      - op: add
        path: /spec/headGroupSpec/template/spec/volumes/-
        value: {name: data, persistentVolumeClaim: {claimName: vorba-data}}
      - op: add
        path: /spec/headGroupSpec/template/spec/containers/0/volumeMounts/-
        value: {name: data, mountPath: /data}
replacements:
  - source: {kind: RayCluster, fieldPath: spec.headGroupSpec.template.spec.volumes}
    targets:
      - select: {kind: RayCluster}
        fieldPaths: [spec.workerGroupSpecs.*.template.spec.volumes]
  - source:
      kind: RayCluster
      fieldPath: spec.headGroupSpec.template.spec.containers.0.volumeMounts
    targets:
      - select: {kind: RayCluster}
        fieldPaths: [spec.workerGroupSpecs.*.template.spec.containers.0.volumeMounts]
