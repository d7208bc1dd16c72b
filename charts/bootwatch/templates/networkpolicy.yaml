{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "bootwatch.metadata" (list . dict) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "bootwatch.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: metrics}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        # OpenShift's DNS pods.
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
        {{- range .Values.networkPolicy.apiPorts }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
{{- end }}
