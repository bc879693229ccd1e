apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: vorba
resources:
  - namespace.yaml
  - rbac.yaml
  - networkpolicy.yaml
  - raycluster.yaml
