{{- define "bootwatch.name" -}}
{{- if contains "bootwatch" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-bootwatch{{ end -}}
{{- end }}

{{/* For objects outside the release's namespace, where another release may have the same name. */}}
{{- define "bootwatch.globalName" -}}
{{ include "bootwatch.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "bootwatch.selectorLabels" -}}
app.kubernetes.io/name: bootwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "bootwatch.labels" -}}
{{ include "bootwatch.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root, and labels of the user's choice. */}}
{{- define "bootwatch.metadata" -}}
{{- $root := first . -}}
name: {{ include "bootwatch.name" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- merge (dict) (last .) (include "bootwatch.labels" $root | fromYaml) | toYaml | nindent 2 }}
{{- end }}
