{{/* A role and its binding to the operator. Takes the root, a purpose, a namespace (empty for all) and the rules. */}}
{{- define "bootwatch.grant" }}
{{- $root := index . 0 }}
{{- $name := printf "%s:%s" (include "bootwatch.globalName" $root) (index . 1) }}
{{- $namespace := index . 2 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "bootwatch.labels" $root | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- index . 3 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "bootwatch.name" $root }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}

{{- define "bootwatch.fleetRules" -}}
- apiGroups: [bootwatch.dev]
  resources: [bootstrapreports]
  verbs: [get, list, watch{{ if or .Values.discovery.enabled .Values.selfReport.enabled }}, create{{ end }}]
- {apiGroups: [bootwatch.dev], resources: [bootstrapreports/status], verbs: [update]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
{{- end }}

{{- define "bootwatch.leaseRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "bootwatch.name" . }}]
  verbs: [get, patch, update]
{{- end }}

{{- $reader := .Files.Get "files/reader.yaml" | splitList "\n---\n" }}
{{- $objectRules := toYaml (index $reader 0 | fromYaml).rules }}
{{- $logRules := toYaml (index $reader 1 | fromYaml).rules }}
{{- $namespaces := .Values.watchNamespaces | default (list "") }}

{{- include "bootwatch.grant" (list . "lease" .Release.Namespace (include "bootwatch.leaseRules" .)) }}
{{- if .Values.hostedControlPlanes.enabled }}
{{- range $namespaces }}
{{- include "bootwatch.grant" (list $ "hosted" . $logRules) }}
{{- end }}
{{- end }}
{{- if .Values.selfReport.enabled }}
{{- include "bootwatch.grant" (list . "self" "" $objectRules) }}
{{- include "bootwatch.grant" (list . "self" .Values.selfReport.apiServerNamespace $logRules) }}
{{- if .Values.watchNamespaces }}{{ $namespaces = append $namespaces .Release.Namespace | uniq }}{{ end }}
{{- end }}
{{- range $namespaces }}
{{- include "bootwatch.grant" (list $ "fleet" . (include "bootwatch.fleetRules" $)) }}
{{- end }}
