# What a VIM account needs to run CNFs in one namespace:
#   kubectl apply -n NAMESPACE -f rbac.yaml
# Add a rule for each other kind that your packages hold. If one is missing, the
# error names the verb and resource to grant.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tacker
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tacker
rules:
  - apiGroups: [""]
    resources:
      - configmaps
      - persistentvolumeclaims
      - pods
      - secrets
      - serviceaccounts
      - services
    verbs: &manage [create, get, list, watch, patch, update, delete]
  - apiGroups: [apps]
    resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]
    verbs: *manage
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: *manage
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: *manage
  - apiGroups: [networking.k8s.io]
    resources: [ingresses, networkpolicies]
    verbs: *manage
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: *manage
  - apiGroups: [k8s.cni.cncf.io]
    resources: [network-attachment-definitions]
    verbs: *manage
  # Events tell why a Pod or a claim is stuck.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  # For packages that define this namespace. A Role reaches no other.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tacker
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: tacker
subjects:
  - kind: ServiceAccount
    name: tacker
