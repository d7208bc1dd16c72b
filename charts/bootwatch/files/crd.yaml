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
                        seenAt:
                          description: That time on the operator's clock.
                          format: date-time
                          type: string
                        time:
                          description: When it was logged.
                          format: date-time
                          type: string
                      type: object
                    exit:
                      description: How it ended.
                      properties:
                        message:
                          description: Its last words, with the etcd error or webhook behind them.
                          type: string
                        reason:
                          description: Why it ended. Shutdown is a clean stop.
                          maxLength: 64
                          type: string
                        seenAt:
                          description: That time on the operator's clock.
                          format: date-time
                          type: string
                        time:
                          description: When it ended.
                          format: date-time
                          type: string
                      required:
                      - reason
                      type: object
                    firstBoot:
                      description: Whether it created the cluster's first objects.
                      type: boolean
                    firstRecord:
                      description: Its earliest record that was read.
                      format: date-time
                      type: string
                    logsTraces:
                      description: Whether its verbosity shows slow requests.
                      type: boolean
                    pod:
                      description: Its pod, host or file.
                      type: string
                    readyAt:
                      description: When it was ready, if the log shows it.
                      format: date-time
                      type: string
                    seenAt:
                      description: That record's time on the operator's clock.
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
                type: array
              apiServices:
                description: Aggregated APIs that have failed their availability check.
                items:
                  description: An aggregated API that has failed its availability check.
                  properties:
                    backend:
                      description: Its Service's state while the trouble lasted.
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
                    episode:
                      description: The latest run of failures, on the operator's clock. Not for other programs.
                      properties:
                        broken:
                          description: The cluster shows that it cannot work.
                          type: boolean
                        brokenUntil:
                          description: When its backend, seen to be missing, came back.
                          format: date-time
                          type: string
                        first:
                          description: The first failure since it was installed.
                          format: date-time
                          type: string
                        last:
                          description: The latest failure.
                          format: date-time
                          type: string
                        lastClosed:
                          description: The latest failure that rejected a request.
                          format: date-time
                          type: string
                        lastOpen:
                          description: The latest failure that was skipped.
                          format: date-time
                          type: string
                        lookedUp:
                          description: The cluster has been asked about this run.
                          type: boolean
                        newlyInstalled:
                          description: The timeline was open at the first failure, or its Service or configuration had just appeared.
                          type: boolean
                        notAnInstall:
                          description: A cause, failures beyond installGrace, or a backend that never came rule out an install.
                          type: boolean
                        relapses:
                          description: How often it has failed again after an end. Each time doubles the wait for the next end.
                          format: int64
                          minimum: 0.0
                          type: integer
                        removed:
                          description: Its configuration is gone.
                          type: boolean
                        restored:
                          description: Its backend has come back since the latest failure.
                          type: boolean
                        scraped:
                          description: A scrape has covered this run.
                          type: boolean
                        since:
                          description: The first failure of this run.
                          format: date-time
                          type: string
                        succeeded:
                          description: A call has succeeded since the latest failure.
                          type: boolean
                        unanswered:
                          description: Metrics show that no call has succeeded since the latest failure.
                          type: boolean
                      type: object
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
                      description: Installing, Failing, Recovered, Quiet or Removed.
                      maxLength: 64
                      type: string
                  type: object
                type: array
              checkpoint:
                description: Where the operator carries on after a restart. Not for other programs.
                properties:
                  forgottenUntil:
                    description: Processes that started up to this time may have been counted and forgotten.
                    format: date-time
                    type: string
                  recentServices:
                    description: The newest Services, oldest first.
                    items:
                      description: A Service that was just created.
                      properties:
                        name:
                          description: namespace/name.
                          type: string
                        time:
                          description: When.
                          format: date-time
                          type: string
                      type: object
                    type: array
                  scrapes:
                    description: Each kube-apiserver process's counters, least recently scraped first.
                    items:
                      description: One process's counters at its latest scrape.
                      properties:
                        processStart:
                          description: The process's start, which tells replicas and restarts apart.
                          format: date-time
                          type: string
                        scrapedAt:
                          description: When it was scraped.
                          format: date-time
                          type: string
                        slowEtcdRequests:
                          description: etcd requests slower than each of 1, 2, 3, 5, 10, 15 and 30 seconds.
                          items:
                            format: int64
                            minimum: 0.0
                            type: integer
                          type: array
                        webhooks:
                          additionalProperties:
                            description: One webhook's counters.
                            properties:
                              failed:
                                description: Failed calls.
                                properties:
                                  closed:
                                    description: Under failurePolicy Fail.
                                    format: int64
                                    minimum: 0.0
                                    type: integer
                                  open:
                                    description: Under failurePolicy Ignore.
                                    format: int64
                                    minimum: 0.0
                                    type: integer
                                type: object
                              succeeded:
                                description: Calls that it answered.
                                format: int64
                                minimum: 0.0
                                type: integer
                            type: object
                          description: The counters of the webhooks that have failed.
                          type: object
                      type: object
                    type: array
                  streams:
                    description: Each pod's log.
                    items:
                      description: One pod's log.
                      properties:
                        cursor:
                          description: The last line that the findings include.
                          properties:
                            lines:
                              description: How many lines in a row, up to this one, have that stamp.
                              format: int64
                              minimum: 0.0
                              type: integer
                            nanos:
                              description: The stamp's remaining nanoseconds.
                              format: int64
                              maximum: 65535.0
                              minimum: 0.0
                              type: integer
                            steppedBackFrom:
                              description: The latest stamp before it, if the clock has stepped back since.
                              format: date-time
                              type: string
                            time:
                              description: The kubelet's stamp on the line, to the microsecond.
                              format: date-time
                              type: string
                          type: object
                        gone:
                          description: Whether the pod has gone.
                          type: boolean
                        inProcess:
                          description: Whether the next record belongs to the pod's newest listed process.
                          type: boolean
                        lastRejection:
                          description: The webhook that last rejected a request of the newest process, while it may explain a crash.
                          properties:
                            time:
                              description: When.
                              format: date-time
                              type: string
                            webhook:
                              description: The webhook.
                              type: string
                          type: object
                        lastSlowCall:
                          description: When a webhook call last failed or was slow.
                          format: date-time
                          type: string
                        pendingTraces:
                          description: Slow requests that a webhook failure may yet explain.
                          items:
                            description: A slow request.
                            properties:
                              duration:
                                description: How long it took.
                                maxLength: 32
                                type: string
                              endedAt:
                                description: When it ended.
                                format: date-time
                                type: string
                              seenAt:
                                description: That time on the operator's clock.
                                format: date-time
                                type: string
                              storage:
                                description: Whether it waited on storage.
                                type: boolean
                            type: object
                          type: array
                        pod:
                          description: The pod.
                          type: string
                        skew:
                          description: How far the node's clock is behind the operator's.
                          maxLength: 32
                          type: string
                        termination:
                          description: The end of the pod's last container, as the kubelet tells it.
                          properties:
                            crashLooping:
                              description: Whether the kubelet is backing off from restarting it.
                              type: boolean
                            exit:
                              description: How it ended.
                              properties:
                                message:
                                  description: Its last words, with the etcd error or webhook behind them.
                                  type: string
                                reason:
                                  description: Why it ended. Shutdown is a clean stop.
                                  maxLength: 64
                                  type: string
                                seenAt:
                                  description: That time on the operator's clock.
                                  format: date-time
                                  type: string
                                time:
                                  description: When it ended.
                                  format: date-time
                                  type: string
                              required:
                              - reason
                              type: object
                            startedAt:
                              description: When it had started.
                              format: date-time
                              type: string
                          type: object
                      type: object
                    type: array
                type: object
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
                      description: Its Service's state while the trouble lasted.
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
                    episode:
                      description: The latest run of failures, on the operator's clock. Not for other programs.
                      properties:
                        broken:
                          description: The cluster shows that it cannot work.
                          type: boolean
                        brokenUntil:
                          description: When its backend, seen to be missing, came back.
                          format: date-time
                          type: string
                        first:
                          description: The first failure since it was installed.
                          format: date-time
                          type: string
                        last:
                          description: The latest failure.
                          format: date-time
                          type: string
                        lastClosed:
                          description: The latest failure that rejected a request.
                          format: date-time
                          type: string
                        lastOpen:
                          description: The latest failure that was skipped.
                          format: date-time
                          type: string
                        lookedUp:
                          description: The cluster has been asked about this run.
                          type: boolean
                        newlyInstalled:
                          description: The timeline was open at the first failure, or its Service or configuration had just appeared.
                          type: boolean
                        notAnInstall:
                          description: A cause, failures beyond installGrace, or a backend that never came rule out an install.
                          type: boolean
                        relapses:
                          description: How often it has failed again after an end. Each time doubles the wait for the next end.
                          format: int64
                          minimum: 0.0
                          type: integer
                        removed:
                          description: Its configuration is gone.
                          type: boolean
                        restored:
                          description: Its backend has come back since the latest failure.
                          type: boolean
                        scraped:
                          description: A scrape has covered this run.
                          type: boolean
                        since:
                          description: The first failure of this run.
                          format: date-time
                          type: string
                        succeeded:
                          description: A call has succeeded since the latest failure.
                          type: boolean
                        unanswered:
                          description: Metrics show that no call has succeeded since the latest failure.
                          type: boolean
                      type: object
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
                      description: Installing, Failing, Recovered, Quiet or Removed.
                      maxLength: 64
                      type: string
                  type: object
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
                        seenAt:
                          description: Its end, on the operator's clock.
                          format: date-time
                          type: string
                        source:
                          description: Log or Metrics.
                          maxLength: 64
                          type: string
                        startedAt:
                          description: When the first slow request began. From metrics, the latest that it can have begun.
                          format: date-time
                          type: string
                      type: object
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
                description: Whether the timeline is still open, and what it is built from.
                properties:
                  arrivals:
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
                    description: Services and API groups by name, until the timeline closes.
                    type: object
                  bootstrappedAt:
                    description: When the cluster was bootstrapped, if that is known.
                    format: date-time
                    type: string
                  bornAt:
                    description: When kube-system was created.
                    format: date-time
                    type: string
                  candidates:
                    description: Times that may become milestones. Dropped once the timeline is final.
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
                  firstBootLogged:
                    description: Whether a log showed the cluster's first boot.
                    type: boolean
                  missedDeadline:
                    description: Whether it was seen to be unfinished after its deadline.
                    type: boolean
                  nodeProblem:
                    description: Why no Node is usable, in the Nodes' own words.
                    type: string
                  nodeReady:
                    description: Whether a usable Node has been seen.
                    type: boolean
                  sawTaint:
                    description: Whether a Ready Node was seen with the cloud provider's taint.
                    type: boolean
                  sawWaiting:
                    description: Whether it was seen waiting for a Node while it was new.
                    type: boolean
                type: object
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
                      description: Its Service's state while the trouble lasted.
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
                    episode:
                      description: The latest run of failures, on the operator's clock. Not for other programs.
                      properties:
                        broken:
                          description: The cluster shows that it cannot work.
                          type: boolean
                        brokenUntil:
                          description: When its backend, seen to be missing, came back.
                          format: date-time
                          type: string
                        first:
                          description: The first failure since it was installed.
                          format: date-time
                          type: string
                        last:
                          description: The latest failure.
                          format: date-time
                          type: string
                        lastClosed:
                          description: The latest failure that rejected a request.
                          format: date-time
                          type: string
                        lastOpen:
                          description: The latest failure that was skipped.
                          format: date-time
                          type: string
                        lookedUp:
                          description: The cluster has been asked about this run.
                          type: boolean
                        newlyInstalled:
                          description: The timeline was open at the first failure, or its Service or configuration had just appeared.
                          type: boolean
                        notAnInstall:
                          description: A cause, failures beyond installGrace, or a backend that never came rule out an install.
                          type: boolean
                        relapses:
                          description: How often it has failed again after an end. Each time doubles the wait for the next end.
                          format: int64
                          minimum: 0.0
                          type: integer
                        removed:
                          description: Its configuration is gone.
                          type: boolean
                        restored:
                          description: Its backend has come back since the latest failure.
                          type: boolean
                        scraped:
                          description: A scrape has covered this run.
                          type: boolean
                        since:
                          description: The first failure of this run.
                          format: date-time
                          type: string
                        succeeded:
                          description: A call has succeeded since the latest failure.
                          type: boolean
                        unanswered:
                          description: Metrics show that no call has succeeded since the latest failure.
                          type: boolean
                      type: object
                    failedClosed:
                      description: Failed calls that rejected the request.
                      format: int64
                      minimum: 0.0
                      type: integer
                    failedOpen:
                      description: Failed calls after which the request went on without it.
                      format: int64
                      minimum: 0.0
                      type: integer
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
                      description: Installing, Failing, Recovered, Quiet or Removed.
                      maxLength: 64
                      type: string
                    tallies:
                      description: What each witness saw. failedOpen and failedClosed are the larger of the two.
                      properties:
                        canceledInMetrics:
                          description: Cancelled calls that the counters take for failures.
                          properties:
                            closed:
                              description: Under failurePolicy Fail.
                              format: int64
                              minimum: 0.0
                              type: integer
                            open:
                              description: Under failurePolicy Ignore.
                              format: int64
                              minimum: 0.0
                              type: integer
                          type: object
                        lastLogged:
                          description: The latest log line about a call, cancelled ones included, on the operator's clock.
                          format: date-time
                          type: string
                        log:
                          description: Failures in the log.
                          properties:
                            closed:
                              description: Under failurePolicy Fail.
                              format: int64
                              minimum: 0.0
                              type: integer
                            open:
                              description: Under failurePolicy Ignore.
                              format: int64
                              minimum: 0.0
                              type: integer
                          type: object
                        logOnly:
                          description: Rejections by a match condition, which the counters miss.
                          format: int64
                          minimum: 0.0
                          type: integer
                        metrics:
                          description: Failures in kube-apiserver's counters.
                          properties:
                            closed:
                              description: Under failurePolicy Fail.
                              format: int64
                              minimum: 0.0
                              type: integer
                            open:
                              description: Under failurePolicy Ignore.
                              format: int64
                              minimum: 0.0
                              type: integer
                          type: object
                      type: object
                  type: object
                type: array
            type: object
        title: BootstrapReport
        type: object
    served: true
    storage: true
    subresources:
      status: {}
