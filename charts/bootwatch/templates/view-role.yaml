apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "bootwatch.globalName" . }}:view
  labels:
    {{- include "bootwatch.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [bootwatch.dev], resources: [bootstrapreports], verbs: [get, list, watch]}
