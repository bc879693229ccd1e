# What the pods run as. It has no rights of its own: for each cluster KubeRay grants it what the
# autoscaler needs, and only the head mounts its token. Annotate it to give the pods a cloud role.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vorba
automountServiceAccountToken: false
---
# What `vorba k8s submit` and `vorba k8s status` need. Bind people to the role, or use the account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vorba-submitter
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vorba-submitter
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [create, get, list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vorba-submitter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: vorba-submitter
subjects:
  - kind: ServiceAccount
    name: vorba-submitter
