{{- if .Values.prometheusRule.enabled }}
{{- $values := .Values.prometheusRule }}
{{- $matchers := $values.matchers | default (printf "job=%q, namespace=%q" (include "bootwatch.name" .) .Release.Namespace) }}
{{- $deliberate := `max_over_time(bootwatch_condition{MATCHERS, type="Observed", reason=~"Suspended|Deleting"}[2m])` }}
{{- $rules := .Files.Get "files/alerts.yaml" | fromYamlArray }}
{{- range $rule := $rules }}
{{- $expr := $rule.expr | replace "DELIBERATE" $deliberate | replace "OUTAGE_SECONDS" (toString (int $values.webhookOutageSeconds)) }}
{{- $_ := set $rule "expr" (replace "MATCHERS" $matchers $expr) }}
{{- $_ := set $rule "labels" (merge (dict) $values.alertLabels $rule.labels) }}
{{- if contains "report_namespace" $expr }}
{{- $_ := set $rule.annotations "description" "For the cause and the next step: kubectl bootwatch show -n {{ $labels.report_namespace }} {{ $labels.report }}" }}
{{- end }}
{{- with $values.runbookUrl }}
{{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "bootwatch.metadata" (list . $values.labels) | nindent 2 }}
spec:
  groups:
    - name: bootwatch
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
