apiVersion: v1
kind: Service
metadata: {{- include "bootwatch.metadata" (list . dict) | nindent 2 }}
spec:
  selector: {{- include "bootwatch.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
