# Up to eight A100s, one to a pod, from zero.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - sizes
  # - ../../components/spot
  # - ../../components/shared-volume
  - ../../jobs
images:
  - {name: vorba-cpu, newName: registry.example.com/vorba, newTag: 0.1.0-cpu}
  - {name: vorba-gpu, newName: registry.example.com/vorba, newTag: 0.1.0-gpu}
