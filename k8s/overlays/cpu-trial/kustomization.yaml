# A trial on a small cluster with no GPU, with the `laptop` recipe, which needs no hub token.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - sizes
  - ../../jobs
images:
  - {name: vorba-cpu, newName: registry.example.com/vorba, newTag: 0.1.0-cpu}
patches:
  - target: {kind: RayJob, name: vorba-build}
    patch: |
      - op: replace
        path: /spec/entrypoint
        value: python jobs/build.py s3://vorba/audio --out s3://vorba/corpus --recipe laptop
