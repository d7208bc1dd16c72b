apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    clusterctl.cluster.x-k8s.io: ''
  name: bootstrapreports.bootwatch.dev
spec:
  group: bootwatch.dev
  names:
    kind: BootstrapReport
    plural: bootstrapreports
    shortNames:
    - bsr
    singular: bootstrapreport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Bootstrapped")].status
      name: Bootstrapped
      type: string
    - jsonPath: .status.summary.status
      name: Status
      type: string
    - jsonPath: .status.summary.readyIn
      name: Ready In
      type: string
    - jsonPath: .status.summary.total
      name: Total
      type: string
    - jsonPath: .status.summary.webhooks
      name: Webhooks
      type: string
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Observed")].reason
      name: Observed
      priority: 1
      type: string
    - jsonPath: .status.summary.faults
      name: Faults
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'How one cluster came up: its phases, the webhooks that failed on the way, and why.'
        properties:
          spec:
            default: {}
            description: The cluster to watch, and how to judge it. An empty spec in the operator's namespace watches the cluster that the operator runs in.
            properties:
              apiServer:
                description: Where the kube-apiserver pods are, when the usual labels do not find them.
                properties:
                  hosted:
                    description: The pods run in the management cluster, in this report's namespace (Kamaji, HyperShift, Gardener).
                    type: boolean
                  namespace:
                    description: The pods' namespace.
                    maxLength: 63
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  selector:
                    description: The pods' label selector, as kubectl's -l takes it.
                    maxLength: 1024
                    minLength: 1
                    type: string
                type: object
              deadline:
                description: A bootstrap that is seen to be unfinished after this long is DeadlineExceeded. Default 30m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a positive duration such as 90s, 30m or 1h30m
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')
              expectedAddons:
                description: Namespaces, namespace/service names or API groups that must appear before the cluster counts as bootstrapped.
                items:
                  maxLength: 253
                  minLength: 1
                  pattern: ^[a-z0-9][-a-z0-9.]*(/[a-z0-9][-a-z0-9]*)?$
                  type: string
                maxItems: 64
                type: array
              ignoreWebhooks:
                description: Names, with * and ? as wildcards, of webhooks that are counted but raise no condition, Event or alert. They also match conversion webhooks (group/Kind) and APIServices.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 64
                type: array
              installGrace:
                description: How long a newly installed webhook may fail before it is Failing. Default 2m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a positive duration such as 90s, 30m or 1h30m
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')
              kubeconfigSecretRef:
                description: The Secret, in this namespace, that holds the cluster's kubeconfig. It must be labelled bootwatch.dev/kubeconfig, or be Cluster API's kubeconfig for a Cluster.
                properties:
                  key:
                    description: The key that holds the kubeconfig. Default value.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    description: The Secret's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              quietPeriod:
                description: How long a fault must stay away before its condition clears without other evidence. Default 5m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a positive duration such as 90s, 30m or 1h30m
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')
              settleTime:
                description: The timeline closes after this long with no new add-on. Default 30m.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a positive duration such as 90s, 30m or 1h30m
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')
              suspend:
                description: Stop watching, and keep the status.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: apiServer.hosted needs kubeconfigSecretRef
              rule: '!has(self.apiServer) || !has(self.apiServer.hosted) || !self.apiServer.hosted || has(self.kubeconfigSecretRef)'
          status:
            description: What bootwatch found. Zero counts and empty lists are left out.
            properties:
              addons:
                description: Bursts of new Services and API groups, oldest first.
                items:
                  description: Services and API groups that arrived together.
                  properties:
                    apiGroups:
                      description: The new API groups.
                      items:
                        type: string
                      type: array
                    firstSeen:
                      description: The first arrival.
                      format: date-time
                      type: string
                    lastSeen:
                      description: The last arrival.
                      format: date-time
                      type: string
                    name:
                      description: A name taken from what arrived.
                      type: string
                    services:
                      description: The new Services, as namespace/name.
                      items:
                        type: string
                      type: array
                  type: object
                type: array
              apiServers:
                description: kube-apiserver processes, oldest first.
                items:
                  description: One run of kube-apiserver.
                  properties:
                    etcdError:
                      description: Its latest etcd error, other than while it waited for etcd to start.
                      properties:
                        cause:
                          description: Why it failed.
                          maxLength: 64
                          type: string
                        message:
                          description: The error.
                          type: string
                        time:
                          description: When it was logged.
                          format: date-time
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    exit:
                      description: How it ended.
                      properties:
                        expected:
                          description: Whether it is a usual part of joining the control plane, and so no crash.
                          type: boolean
                        message:
                          description: Its last words, with the etcd error or webhook behind them.
                          type: string
                        reason:
                          description: Why it ended. Shutdown is a clean stop.
                          maxLength: 64
                          type: string
                        time:
                          description: When it ended.
                          format: date-time
                          type: string
                      required:
                      - reason
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    firstBoot:
                      description: Whether it created the cluster's first objects.
                      type: boolean
                    pod:
                      description: Its pod, host or file.
                      type: string
                    readyAt:
                      description: When it was ready, if the log shows it.
                      format: date-time
                      type: string
                    servingAt:
                      description: When it began to listen.
                      format: date-time
                      type: string
                    startedAt:
                      description: When it started, if the log shows its start.
                      format: date-time
                      type: string
                    version:
                      description: Its Kubernetes version.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              apiServices:
                description: Aggregated APIs that have failed their availability check.
                items:
                  description: An aggregated API that has failed its availability check.
                  properties:
                    backend:
                      description: Its Service's state while it was failing.
                      properties:
                        endpoints:
                          description: Its endpoints.
                          format: int64
                          minimum: 0.0
                          type: integer
                        exists:
                          description: Whether the Service exists.
                          type: boolean
                        ready:
                          description: Those of them that are ready.
                          format: int64
                          minimum: 0.0
                          type: integer
                      type: object
                    cause:
                      description: The cause of the latest failure.
                      maxLength: 64
                      type: string
                    configuration:
                      description: Its configuration in the cluster.
                      properties:
                        failurePolicy:
                          description: An admission webhook's failurePolicy.
                          type: string
                        kind:
                          description: MutatingWebhookConfiguration, ValidatingWebhookConfiguration, CustomResourceDefinition or APIService.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        timeout:
                          description: An admission webhook's timeout.
                          maxLength: 32
                          type: string
                      type: object
                    duringInstall:
                      description: Whether all its failures are those of an install.
                      type: boolean
                    failedAs:
                      description: 'How its latest run of failures ended requests: Closed, Open, or Both.'
                      maxLength: 64
                      type: string
                    failingSince:
                      description: When its latest run of failures began, on the operator's clock.
                      format: date-time
                      type: string
                    failingUntil:
                      description: Until when its latest run of failures is known to have lasted. Absent while its backend is seen to be missing.
                      format: date-time
                      type: string
                    firstFailure:
                      description: The first failure.
                      format: date-time
                      type: string
                    hint:
                      description: The next thing to check.
                      type: string
                    ignored:
                      description: Whether ignoreWebhooks matches it.
                      type: boolean
                    lastFailure:
                      description: The latest failure.
                      format: date-time
                      type: string
                    message:
                      description: The latest error.
                      type: string
                    name:
                      description: The APIService's name.
                      type: string
                    service:
                      description: Its Service, as namespace/name.
                      type: string
                    state:
                      default: Unknown
                      description: Installing, Failing, Recovered, Quiet, Removed or Unknown.
                      maxLength: 64
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              checkpoint:
                description: All of the operator's working state, from which it carries on after a restart. Not for other programs.
                x-kubernetes-preserve-unknown-fields: true
              clusterId:
                description: The UID of the cluster's kube-system namespace. A new one starts a new report.
                type: string
              conditions:
                description: Observed, Bootstrapped and the five faults.
                items:
                  description: One judgement on the cluster.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that was judged.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      maxLength: 64
                      type: string
                    status:
                      description: True or False, or Unknown when it cannot be seen.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: What is judged.
                      maxLength: 64
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              conversionWebhooks:
                description: Conversion webhooks that have failed. Their log lines are retries, so there are no counts.
                items:
                  description: A custom resource whose conversion webhook has failed.
                  properties:
                    backend:
                      description: Its Service's state while it was failing.
                      properties:
                        endpoints:
                          description: Its endpoints.
                          format: int64
                          minimum: 0.0
                          type: integer
                        exists:
                          description: Whether the Service exists.
                          type: boolean
                        ready:
                          description: Those of them that are ready.
                          format: int64
                          minimum: 0.0
                          type: integer
                      type: object
                    cause:
                      description: The cause of the latest failure.
                      maxLength: 64
                      type: string
                    configuration:
                      description: Its configuration in the cluster.
                      properties:
                        failurePolicy:
                          description: An admission webhook's failurePolicy.
                          type: string
                        kind:
                          description: MutatingWebhookConfiguration, ValidatingWebhookConfiguration, CustomResourceDefinition or APIService.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        timeout:
                          description: An admission webhook's timeout.
                          maxLength: 32
                          type: string
                      type: object
                    duringInstall:
                      description: Whether all its failures are those of an install.
                      type: boolean
                    failedAs:
                      description: 'How its latest run of failures ended requests: Closed, Open, or Both.'
                      maxLength: 64
                      type: string
                    failingSince:
                      description: When its latest run of failures began, on the operator's clock.
                      format: date-time
                      type: string
                    failingUntil:
                      description: Until when its latest run of failures is known to have lasted. Absent while its backend is seen to be missing.
                      format: date-time
                      type: string
                    firstFailure:
                      description: The first failure.
                      format: date-time
                      type: string
                    group:
                      description: The resource's API group.
                      type: string
                    hint:
                      description: The next thing to check.
                      type: string
                    ignored:
                      description: Whether ignoreWebhooks matches it.
                      type: boolean
                    kind:
                      description: The resource's kind.
                      type: string
                    lastFailure:
                      description: The latest failure.
                      format: date-time
                      type: string
                    message:
                      description: The latest error.
                      type: string
                    name:
                      description: group/Kind.
                      type: string
                    service:
                      description: Its Service, as namespace/name.
                      type: string
                    state:
                      default: Unknown
                      description: Installing, Failing, Recovered, Quiet, Removed or Unknown.
                      maxLength: 64
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              dropped:
                description: How much went past the report's limits.
                properties:
                  addons:
                    description: Arrivals of Services and API groups that the timeline had no room for.
                    format: int64
                    minimum: 0.0
                    type: integer
                  apiServers:
                    description: The oldest processes.
                    format: int64
                    minimum: 0.0
                    type: integer
                  details:
                    description: Whether hints and messages of webhooks were left out to keep the status small.
                    type: boolean
                  entries:
                    description: Entries of webhooks, conversionWebhooks and apiServices that were summed into (others).
                    format: int64
                    minimum: 0.0
                    type: integer
                  gaps:
                    description: The oldest gaps.
                    format: int64
                    minimum: 0.0
                    type: integer
                  longLines:
                    description: Log lines whose tail was not read.
                    format: int64
                    minimum: 0.0
                    type: integer
                  outages:
                    description: The oldest outages.
                    format: int64
                    minimum: 0.0
                    type: integer
                  stalls:
                    description: Old, short stalls.
                    format: int64
                    minimum: 0.0
                    type: integer
                  unnamedFailures:
                    description: Failures that went straight to (others).
                    format: int64
                    minimum: 0.0
                    type: integer
                type: object
              gaps:
                description: The latest places where log lines may be missing.
                items:
                  description: A place where the kubelet no longer had the line that was read last.
                  properties:
                    after:
                      description: The last line that is known to have been read.
                      format: date-time
                      type: string
                    pod:
                      description: Whose log.
                      type: string
                  type: object
                type: array
              kubernetesVersion:
                description: The version of the newest kube-apiserver.
                type: string
              milestones:
                description: The points that the bootstrap is known to have passed.
                items:
                  description: A point in the bootstrap.
                  properties:
                    name:
                      description: Which point.
                      maxLength: 64
                      type: string
                    source:
                      description: Log or API.
                      maxLength: 64
                      type: string
                    time:
                      description: When it was reached.
                      format: date-time
                      type: string
                  required:
                  - name
                  - source
                  - time
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status answers.
                format: int64
                type: integer
              outages:
                description: The latest times when the cluster, having been up, did not answer for 15 s or more. A refusal is an answer.
                items:
                  description: A time when the API did not answer.
                  properties:
                    cause:
                      description: Crashed, KeptRunning or Unseen.
                      maxLength: 64
                      type: string
                    endedAt:
                      description: When the API answered again. Absent while the outage lasts.
                      format: date-time
                      type: string
                    startedAt:
                      description: The first request that had no answer, on the operator's clock.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - startedAt
                  type: object
                type: array
              phases:
                description: The spans between them. They are contiguous.
                items:
                  description: The span between two milestones.
                  properties:
                    duration:
                      description: How long it took. Zero when its milestone came early.
                      maxLength: 32
                      type: string
                    name:
                      description: Which span.
                      maxLength: 64
                      type: string
                    startedAt:
                      description: When it began.
                      format: date-time
                      type: string
                  required:
                  - duration
                  - name
                  - startedAt
                  type: object
                type: array
              readyIn:
                description: From the first milestone until the cluster was bootstrapped.
                maxLength: 32
                type: string
              sharedCause:
                description: Set when several backends are failing for what looks like one network fault.
                type: string
              storage:
                description: How etcd has behaved.
                properties:
                  cause:
                    description: The cause of the latest etcd error.
                    maxLength: 64
                    type: string
                  hint:
                    description: The next thing to check.
                    type: string
                  lastError:
                    description: When it was logged.
                    format: date-time
                    type: string
                  message:
                    description: The latest etcd error.
                    type: string
                  slowRequests:
                    description: Requests traced as slow, less those that a webhook explains and those slow by nature.
                    format: int64
                    minimum: 0.0
                    type: integer
                  slowest:
                    description: The longest of them.
                    maxLength: 32
                    type: string
                  stalls:
                    description: Runs of overlapping slow requests, oldest first.
                    items:
                      description: A time when storage was slow.
                      properties:
                        duration:
                          description: How long it lasted. From metrics, a lower bound.
                          maxLength: 32
                          type: string
                        requests:
                          description: The slow requests in it.
                          format: int64
                          minimum: 0.0
                          type: integer
                        source:
                          description: Log or Metrics.
                          maxLength: 64
                          type: string
                        startedAt:
                          description: When the first slow request began. From metrics, the latest that it can have begun.
                          format: date-time
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
              summary:
                description: The columns that kubectl shows.
                properties:
                  faults:
                    description: The fault conditions that are True.
                    type: string
                  readyIn:
                    description: readyIn, rounded.
                    maxLength: 32
                    type: string
                  status:
                    description: The reason of Bootstrapped, or of Observed when the cluster cannot be seen.
                    type: string
                  total:
                    description: total, rounded.
                    maxLength: 32
                    type: string
                  webhooks:
                    description: How the webhooks stand.
                    type: string
                type: object
              timeline:
                description: How the bootstrap ended, and whether its timeline is still open.
                properties:
                  bootstrappedAt:
                    description: When the cluster was bootstrapped, if that is known.
                    format: date-time
                    type: string
                  closedAt:
                    description: When the timeline closed. What it holds does not change after that.
                    format: date-time
                    type: string
                  expected:
                    additionalProperties:
                      description: When something first appeared.
                      properties:
                        source:
                          description: Log or API.
                          maxLength: 64
                          type: string
                        time:
                          description: The time.
                          format: date-time
                          type: string
                      type: object
                    description: When each of expectedAddons appeared.
                    type: object
                  missedDeadline:
                    description: Whether it was seen to be unfinished after its deadline.
                    type: boolean
                  witnessed:
                    description: Whether it was seen to be unfinished while the cluster was new.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              total:
                description: The sum of the phases.
                maxLength: 32
                type: string
              webhooks:
                description: Admission webhooks that have failed, by name. Those past the limit are summed in one named (others).
                items:
                  description: An admission webhook that has failed.
                  properties:
                    backend:
                      description: Its Service's state while it was failing.
                      properties:
                        endpoints:
                          description: Its endpoints.
                          format: int64
                          minimum: 0.0
                          type: integer
                        exists:
                          description: Whether the Service exists.
                          type: boolean
                        ready:
                          description: Those of them that are ready.
                          format: int64
                          minimum: 0.0
                          type: integer
                      type: object
                    canceled:
                      description: Calls that the client gave up on. They are not failures.
                      format: int64
                      minimum: 0.0
                      type: integer
                    cause:
                      description: The cause of the latest failure.
                      maxLength: 64
                      type: string
                    causes:
                      description: Logged failures by cause.
                      items:
                        description: The failures that had one cause.
                        properties:
                          cause:
                            description: The cause.
                            maxLength: 64
                            type: string
                          count:
                            description: How many calls failed for it.
                            format: int64
                            minimum: 0.0
                            type: integer
                        required:
                        - cause
                        - count
                        type: object
                      type: array
                    configuration:
                      description: Its configuration in the cluster.
                      properties:
                        failurePolicy:
                          description: An admission webhook's failurePolicy.
                          type: string
                        kind:
                          description: MutatingWebhookConfiguration, ValidatingWebhookConfiguration, CustomResourceDefinition or APIService.
                          type: string
                        name:
                          description: The object's name.
                          type: string
                        timeout:
                          description: An admission webhook's timeout.
                          maxLength: 32
                          type: string
                      type: object
                    duringInstall:
                      description: Whether all its failures are those of an install.
                      type: boolean
                    failedAs:
                      description: 'How its latest run of failures ended requests: Closed, Open, or Both.'
                      maxLength: 64
                      type: string
                    failedClosed:
                      description: Failed calls that rejected the request. The larger of the log's count and the counters'.
                      format: int64
                      minimum: 0.0
                      type: integer
                    failedOpen:
                      description: Failed calls after which the request went on without it. The larger of the log's count and the counters'.
                      format: int64
                      minimum: 0.0
                      type: integer
                    failingSince:
                      description: When its latest run of failures began, on the operator's clock.
                      format: date-time
                      type: string
                    failingUntil:
                      description: Until when its latest run of failures is known to have lasted. Absent while its backend is seen to be missing.
                      format: date-time
                      type: string
                    firstFailure:
                      description: The first failure.
                      format: date-time
                      type: string
                    hint:
                      description: The next thing to check.
                      type: string
                    ignored:
                      description: Whether ignoreWebhooks matches it.
                      type: boolean
                    lastFailure:
                      description: The latest failure.
                      format: date-time
                      type: string
                    message:
                      description: The latest error.
                      type: string
                    name:
                      description: Its name in its configuration.
                      type: string
                    service:
                      description: Its Service, as namespace/name.
                      type: string
                    state:
                      default: Unknown
                      description: Installing, Failing, Recovered, Quiet, Removed or Unknown.
                      maxLength: 64
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
        title: BootstrapReport
        type: object
    served: true
    storage: true
    subresources:
      status: {}
