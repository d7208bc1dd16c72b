image:
  # Where you pushed the image that `make image` builds.
  repository: bootwatch
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# One pod works, and any others stand by.
replicas: 1

# Keep only the reports and Clusters in these namespaces, with Roles in place of a ClusterRole. Empty for all.
# With selfReport.enabled, the release's own namespace is added.
watchNamespaces: []
# Keep only the reports and Clusters that this label selector matches, such as shard=a.
selector: ""

selfReport:
  # Create a report on the management cluster itself, and grant the read access that it needs.
  enabled: true
  name: management-cluster
  # Where it may read that cluster's kube-apiserver pods. On OpenShift, openshift-kube-apiserver. For any other
  # namespace, set the report's apiServer.namespace too.
  apiServerNamespace: kube-system

discovery:
  # Create a report for each Cluster API Cluster.
  enabled: true

hostedControlPlanes:
  # Grant reading pods and their logs in the watched namespaces, which only apiServer.hosted needs.
  enabled: true

# The spec of the reports that the operator creates. Reports that exist are not changed.
reportDefaults: {}
#  deadline: 45m
#  expectedAddons: [cert-manager]
#  ignoreWebhooks: ["*.test.example.com"]
#  kubeconfigSecretRef: {name: "{cluster}-bootwatch"}

# How often a calm cluster is checked. Logs are followed regardless.
pollInterval: 1m

log:
  # json or text.
  format: json
  # error, warn, info or debug.
  level: info

crd:
  # Turn it off in every release but one. It stays on uninstall, and so do the reports.
  install: true

# The requests cover over 100 clusters, and the limit 1,000: see docs/performance.md.
resources:
  requests: {cpu: 25m, memory: 64Mi}
  limits: {memory: 384Mi}

podLabels: {}
podAnnotations: {}
# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

networkPolicy:
  enabled: false
  # Peers that may read /metrics. Empty for any.
  metricsFrom: []
  # Besides DNS, the pod may connect only to these TCP ports: those of your clusters' APIs.
  apiPorts: [443, 6443]

serviceMonitor:
  enabled: false
  # kube-prometheus-stack wants release: NAME here and on the rule.
  labels: {}
  # At most 1m, as the alerts look back two minutes.
  interval: 30s

prometheusRule:
  enabled: false
  labels: {}
  # Added to every alert. They can override severity.
  alertLabels: {}
  # How long a webhook must be known to have been failing before its alert fires.
  webhookOutageSeconds: 120
  # The label matchers of this release's series. Empty for those that the ServiceMonitor gives.
  matchers: ""
  # Where you serve docs/alerts.md. Each alert's runbook_url is this and its section.
  runbookUrl: ""
