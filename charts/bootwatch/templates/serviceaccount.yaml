apiVersion: v1
kind: ServiceAccount
metadata: {{- include "bootwatch.metadata" (list . dict) | nindent 2 }}
