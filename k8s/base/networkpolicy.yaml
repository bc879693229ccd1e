# Whoever reaches a Ray port with the token can run code, so few may reach one at all.
# Outgoing traffic is left open: storage, the model hub and the sources differ from site to site.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: vorba
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: vorba}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: vorba}
    # The operator asks the dashboard how a job is doing.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kuberay-system}
      ports:
        - port: 8265
    # Prometheus scrapes every node.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 8080
