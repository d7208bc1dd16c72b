# A read-only credential for bootwatch, to apply in a watched cluster. It can read no Secret and change nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootwatch-reader
rules:
  # The cluster's identity, and expectedAddons.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  # Milestones and add-ons that no log shows. They are watched only while the cluster comes up.
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [default], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get, list, watch]}
  # What is behind a failing webhook.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootwatch-reader
  namespace: kube-system
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootwatch-reader
  namespace: kube-system
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: bootwatch-reader
  namespace: kube-system
  annotations:
    kubernetes.io/service-account.name: bootwatch-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootwatch-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootwatch-reader}
subjects:
  - {kind: ServiceAccount, name: bootwatch-reader, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootwatch-reader
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bootwatch-reader}
subjects:
  - {kind: ServiceAccount, name: bootwatch-reader, namespace: kube-system}
