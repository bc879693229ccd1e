# The dashboard, in the form that Grafana's sidecar in kube-prometheus-stack picks up.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: vorba
configMapGenerator:
  - name: vorba-dashboard
    files: [vorba.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
