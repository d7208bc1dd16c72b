#!/usr/bin/env bash
# run.sh CONTEXT: installs the chart, with the image built from CONTEXT, in a real management cluster, and has it watch
# a real workload cluster through its birth, an outage and the kubelet's own faults.
# shellcheck disable=SC2016 # The dollars in single quotes are jq's and the node's.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
chart=$(realpath "$here/../../charts/bootwatch")
context=$(realpath "${1:?usage: run.sh CONTEXT}")
packages="buildah containerd containernetworking-plugins curl iproute2 iptables jq netbase procps prometheus runc"
PATH=$PATH:/usr/sbin:/sbin
fail() { complaint=$*; echo "$*" >&2; exit 1; }
[ "$(id -u)" = 0 ] || fail "make e2e needs root."
[ -d /sys/fs/cgroup/memory ] || fail "make e2e needs a machine with cgroup v1, alone or beside v2."
for program in buildah containerd curl ip iptables jq prometheus runc /usr/lib/cni/bridge; do
  command -v "$program" >/dev/null || fail "$program is missing. On Debian: apt-get install $packages"
done
for set in kubernetes-1.34.3 node-1.34.3 helm4; do
  PATH=$("$here/../tools.sh" "$set"):$PATH
done

work=$(mktemp -d -t bootwatch-e2e.XXXXXX)
# shellcheck source=nodes.sh
. "$here/nodes.sh"

finish() {
  local code=$?
  set +e
  if [ "$code" != 0 ] && [ -f "$work/management/pid" ]; then
    on management kubectl get pods -A
    on management kubectl -n fleet get bootstrapreport workload -o yaml
    # What tells most comes last.
    on management kubectl -n bootwatch logs --selector app.kubernetes.io/name=bootwatch --prefix --tail=5
    holds fleet/workload '[verdict("Observed"), .gaps, .outages, .webhooks[]?.causes] | tojson'
  fi
  remove_node management
  remove_node workload
  rm -rf --one-file-system "$work"
  # Again, as the dumps above push it out of a log's tail.
  if [ "$code" != 0 ]; then echo "Failed at \"${current_step:-}\". ${complaint:-}" >&2; fi
  exit "$code"
}
trap finish EXIT

step() { current_step=$*; printf '[%3d s] %s\n' "$SECONDS" "$*"; }

# holds NAMESPACE/NAME FILTER: whether jq's FILTER is true of that report's status.
holds() {
  on management kubectl -n "${1%/*}" get bootstrapreport "${1#*/}" -o json | jq --exit-status --raw-output '
    def verdict($type): .conditions[] | select(.type == $type) | "\(.status)/\(.reason)";
    def webhook($name): .webhooks[] | select(.name == $name);
    .status | '"$2"
}
expect() { eventually "${2:-90}" holds fleet/workload "$1"; }

install_chart() {
  on management helm upgrade --install bootwatch "$chart" --namespace bootwatch --wait --timeout 3m \
    --set image.repository=localhost/lab/bootwatch,image.tag=e2e,image.pullPolicy=Never,networkPolicy.enabled=true "$@" >/dev/null
}

# break_webhook NAME POLICY CLIENT_CONFIG
break_webhook() {
  jq -n --arg name "$1" --arg policy "$2" --argjson client "$3" '{
    apiVersion: "admissionregistration.k8s.io/v1", kind: "ValidatingWebhookConfiguration", metadata: {name: $name},
    webhooks: [{name: $name, failurePolicy: $policy, clientConfig: $client, sideEffects: "None",
      admissionReviewVersions: ["v1"], objectSelector: {matchLabels: {webhook: $name}},
      rules: [{apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"]}]}]}' |
    on workload kubectl create -f - >/dev/null
  sleep 2
}

# call WEBHOOK TIMES
call() {
  jq -n --arg name "$1" --argjson times "$2" \
    'range($times) | {apiVersion: "v1", kind: "ConfigMap", metadata: {name: "call-\(.)", labels: {webhook: $name}}}' |
    on workload kubectl create --dry-run=server --validate=false -f - >/dev/null
}

skipped=0
skip_calls() { call open.example.com "$1"; skipped=$((skipped + $1)); }
expect_exact_counts() { expect "webhook(\"open.example.com\") | .failedOpen == $skipped and ([.causes[].count] | add) == $skipped" 150; }
apiserver_pid() { on workload pgrep --exact kube-apiserver; }
apiserver_replaced() { [ "$(apiserver_pid)" != "$1" ] && on workload kubectl get --raw /readyz && on workload kubectl get namespace default; }
was_rotated() { on workload sh -c 'ls /var/log/pods/kube-system_kube-apiserver-*/kube-apiserver/0.log.*'; }
has_operators() { [ "$(on management kubectl -n bootwatch get pods -o name | wc -l)" = "$1" ]; }
warns() { on management kubectl -n fleet events --types=Warning | grep "$1"; }
fetches() { on management curl --silent --fail --noproxy '*' "$1" | grep -E "$2"; }
reports() { on management kubectl get bootstrapreports -A -o json | jq -c '[.items[] | [.metadata.uid, .status.phases, .status.webhooks[]?.failedOpen]]'; }

step "Building the images"
unshare --mount --net "$here/images.sh" "$work/images" "$context"
step "Creating the management cluster"
create_networks
start_node management
create_cluster management
install_network management

step "Installing the chart under restricted Pod Security"
on management kubectl create namespace bootwatch >/dev/null
on management kubectl label namespace bootwatch pod-security.kubernetes.io/enforce=restricted >/dev/null
install_chart
eventually 90 holds bootwatch/management-cluster 'verdict("Observed") == "True/Streaming" and verdict("Bootstrapped") == "True/Complete"'

step "Starting Prometheus with the chart's rules"
operator=$(on management kubectl -n bootwatch get service bootwatch -o jsonpath='{.spec.clusterIP}'):8080
helm template bootwatch "$chart" --namespace bootwatch --set prometheusRule.enabled=true --show-only templates/prometheusrule.yaml |
  sed '1,/^spec:/d' >"$work/rules.yaml"
jq -n --arg target "$operator" '{global: {scrape_interval: "5s", evaluation_interval: "5s"}, rule_files: ["rules.yaml"],
  scrape_configs: [{job_name: "bootwatch", static_configs: [{targets: [$target], labels: {namespace: "bootwatch"}}]}]}' >"$work/prometheus.yaml"
on management prometheus --config.file="$work/prometheus.yaml" --storage.tsdb.path="$work/series" \
  --web.listen-address=127.0.0.1:9090 &>"$work/prometheus.log" &
disown

step "Installing Cluster API's CRD, and creating a Cluster that does not exist yet"
on management kubectl create -f "$(realpath "${CLUSTER_API_CRD:-$here/cluster-crd.yaml}")" >/dev/null
# `kubectl wait` fails on a CRD that has no conditions yet, and discovery lags behind them.
eventually 60 on management kubectl get clusters.v1beta2.cluster.x-k8s.io
on management kubectl create -f - >/dev/null <<OBJECTS
{apiVersion: v1, kind: Namespace, metadata: {name: fleet}}
---
{apiVersion: v1, kind: Service, metadata: {name: workload, namespace: fleet}, spec: {clusterIP: None}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: workload, namespace: fleet, labels: {kubernetes.io/service-name: workload}}
addressType: IPv4
ports: [{port: 6443}]
endpoints: [{addresses: [$(address workload)]}]
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: workload, namespace: fleet}
spec: {controlPlaneEndpoint: {host: workload.fleet.svc, port: 6443}}
OBJECTS
expect 'verdict("Observed") == "False/WaitingForControlPlane" and .summary.status == "WaitingForControlPlane"'

step "Creating the workload cluster"
start_node workload
create_cluster workload
# By name, so that the image's resolver is tested too.
on workload sed "s|server: .*|server: https://workload.fleet.svc:6443\n    tls-server-name: kubernetes|" /etc/kubernetes/admin.conf |
  on management kubectl -n fleet create secret generic workload-kubeconfig --type=cluster.x-k8s.io/secret --from-file=value=/dev/stdin >/dev/null
expect 'verdict("Bootstrapped") == "False/WaitingForNetwork" and (.conditions[1].message | test("cni plugin not initialized"))'
install_network workload
on workload kubectl create service clusterip shop --tcp=80 >/dev/null
expect 'verdict("Bootstrapped") == "True/Complete" and .summary.faults == null and .readyIn != null and
  [.phases[] | select(.duration) | .name] == ["Provisioning", "APIServerStart", "APIServerInit", "Controllers", "Network", "Addons"]'
on management kubectl get bootstrapreports -A

step "Breaking two webhooks"
break_webhook closed.example.com Fail '{"service": {"namespace": "default", "name": "absent"}}'
break_webhook open.example.com Ignore '{"url": "https://127.0.0.1:1/", "caBundle": "bm9uZQ=="}'
if call closed.example.com 1 2>/dev/null; then fail "The broken webhook let a request through."; fi
skip_calls 5
expect 'verdict("WebhookFailingClosed") == "False/Installing" and verdict("WebhookFailingOpen") == "True/Misconfigured"'
expect_exact_counts

step "Restarting the kubelet"
on workload sh -c 'kill "$(cat /run/kubelet.pid)"'
skip_calls 20
expect_exact_counts

step "Killing kube-apiserver's container"
pid=$(apiserver_pid)
skip_calls 10
on workload sh -c "kill -KILL $pid"
eventually 120 apiserver_replaced "$pid"
skip_calls 10
expect_exact_counts
expect 'verdict("APIServerCrashing") == "True/Killed" and [.apiServers[].firstBoot] == [true, null]'

step "Editing the static pod's manifest"
pid=$(apiserver_pid)
on workload sed -i 's|^    - kube-apiserver$|&\n    - --event-ttl=2h|' /etc/kubernetes/manifests/kube-apiserver.yaml
eventually 180 apiserver_replaced "$pid"
skip_calls 10
expect_exact_counts
expect '(.apiServers | length) == 3 and verdict("Observed") == "True/Streaming"'

step "Waiting for the outage's condition, Event, metric and alert"
expect 'verdict("WebhookFailingClosed") == "True/ServiceNotFound"' 180
eventually 30 warns 'WebhookFailingClosed.*closed.example.com'
fetches "http://$operator/metrics" '^bootwatch_webhook_failures_total.*"workload".*"open.example.com",policy="open"} '"$skipped\$"
fetches "http://$operator/metrics" '^bootwatch_bootstraps_total\{outcome="Complete"\} 1$'
eventually 120 fetches http://127.0.0.1:9090/api/v1/alerts \
  '"alertname":"BootwatchWebhookFailingClosed","report":"workload",[^}]*"webhook":"closed.example.com"},"annotations":\{[^}]*},"state":"firing"'
p95=$(grep '^histogram_quantile' "$here/../../docs/metrics.md" | jq --raw-input --raw-output @uri)
fetches "http://127.0.0.1:9090/api/v1/query?query=$p95" '"phase":"Network"},"value":\[[0-9.]+,"[0-9.]+"\]'
if on management kubectl -n bootwatch logs deployment/bootwatch | grep -i forbidden; then fail "The chart's RBAC is not enough."; fi

step "Upgrading"
before=$(reports)
install_chart --set replicas=2,log.format=text
# Helm does not wait for the old pods to go, and until then one of them may lead.
eventually 60 has_operators 2
[ "$(reports)" = "$before" ] || fail "The upgrade changed the reports."
skip_calls 10
expect_exact_counts

# Only this step may fill the log. A full one is rotated within seconds, so any earlier step that interrupts the reading
# would lose lines to the kubelet, and could not expect exact counts.
step "Rotating the log while failures flow"
if was_rotated 2>/dev/null; then fail "An earlier step filled the log."; fi
for _ in $(seq 30); do skip_calls 25; sleep 0.3; done
eventually 30 was_rotated
skip_calls 5
expect_exact_counts

step "Uninstalling"
before=$(reports)
on management helm uninstall bootwatch --namespace bootwatch --wait >/dev/null
[ "$(reports)" = "$before" ] || fail "Uninstalling changed the reports."
on management kubectl get bootstrapreports -A -o wide
step "Passed"
