"""Ray start-up, job submission and Kubernetes."""
