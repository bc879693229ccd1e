apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - workers.yaml
replacements:
  - source: {name: spot-workers, fieldPath: spec.tolerations}
    targets:
      - select: {kind: RayCluster}
        fieldPaths: [spec.workerGroupSpecs.*.template.spec.tolerations]
        options: {create: true}
  - source: {name: spot-workers, fieldPath: spec.affinity}
    targets:
      - select: {kind: RayCluster}
        fieldPaths: [spec.workerGroupSpecs.*.template.spec.affinity]
        options: {create: true}
  - source: {name: spot-workers, fieldPath: spec.headAffinity}
    targets:
      - select: {kind: RayCluster}
        fieldPaths: [spec.headGroupSpec.template.spec.affinity]
        options: {create: true}
