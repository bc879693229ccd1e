"""RayJobs made from the manifests in k8s/, which the YAML files here link to."""
