# shellcheck shell=bash
# One-node kubeadm clusters, each in a network namespace with no route out. The caller sets $here and $work.
: "${here:?}" "${work:?}"

declare -A number=([management]=1 [workload]=2)

netns() { echo "bootwatch-$$-$1"; }
address() { echo "10.200.${number[$1]}.1"; }
pods() { echo "10.244.${number[$1]}.0/24"; }

# on NODE COMMAND...: runs it inside the node, as its cluster's admin.
on() {
  nsenter --target "$(cat "$work/$1/pid")" --mount --net --pid --uts --ipc --cgroup \
    env KUBECONFIG=/etc/kubernetes/admin.conf HOME="$work/$1" "${@:2}"
}

# eventually SECONDS COMMAND...
eventually() {
  local deadline=$((SECONDS + $1)) output
  until output=$("${@:2}" 2>&1); do
    if ((SECONDS >= deadline)); then
      complaint="Still failing after $1 s: ${*:2}"
      printf '%s\n%s\n' "$complaint" "$output" >&2
      return 1
    fi
    sleep 0.5
  done
}

# A node's cgroups are children of ours, so that our limits hold for it.
cgroups() {
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    echo "/sys/fs/cgroup/${controllers:-unified}${path%/}/$(netns "$1")"
  done </proc/self/cgroup
}

create_networks() {
  local node other
  for node in management workload; do
    ip netns add "$(netns "$node")"
  done
  ip -n "$(netns management)" link add uplink type veth peer name uplink netns "$(netns workload)"
  for node in management workload; do
    other=$([ "$node" = management ] && echo workload || echo management)
    ip -n "$(netns "$node")" -batch - <<COMMANDS
link set lo up
address add $(address "$node")/16 dev uplink
link set uplink up
route add 10.96.0.0/16 dev uplink
route add $(pods "$other") via $(address "$other") onlink dev uplink
COMMANDS
    ip netns exec "$(netns "$node")" sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
  done
}

start_node() {
  local folder=$work/$1 cgroup image
  mkdir "$folder"
  (
    for cgroup in $(cgroups "$1"); do
      mkdir "$cgroup"
      if [[ $cgroup == */cpuset/* ]]; then
        cat "$cgroup/../cpuset.cpus" >"$cgroup/cpuset.cpus"
        cat "$cgroup/../cpuset.mems" >"$cgroup/cpuset.mems"
      fi
      echo "$BASHPID" >"$cgroup/cgroup.procs"
    done
    exec ip netns exec "$(netns "$1")" unshare --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc \
      env -i PATH="$PATH" "$here/init.sh" "$folder" "$1" "$(address "$1")"
  ) </dev/null &>"$folder/init.log" &
  echo $! >"$folder/parent"
  disown
  eventually 20 test -e "$folder/started" || { cat "$folder/init.log" >&2; return 1; }
  pgrep --parent "$(cat "$folder/parent")" >"$folder/pid"
  eventually 30 on "$1" ctr version
  for image in "$work"/images/*.tar; do
    on "$1" ctr --namespace k8s.io images import "$image" >/dev/null
  done
}

# Leaves the Node NotReady, as it has no network yet.
create_cluster() {
  sed "s|ADDRESS|$(address "$1")|; s|PODS|$(pods "$1")|; s|PATCHES|$here/patches|; s|VERSION|$(kubeadm version --output short)|" \
    "$here/kubeadm.yaml" >"$work/$1/kubeadm.yaml"
  on "$1" kubeadm init --config "$work/$1/kubeadm.yaml" &>"$work/$1/kubeadm.log" ||
    { tail -n 15 "$work/$1"/{kubeadm,kubelet}.log "$work/$1"/plain/var/log/pods/*/*/*.log >&2; return 1; }
  # conda-forge's CoreDNS predates the cache plugin's `disable`.
  on "$1" kubectl -n kube-system get configmap coredns -o yaml | grep -v '^ *disable ' | on "$1" kubectl replace -f - >/dev/null
}

install_network() {
  jq -n --arg pods "$(pods "$1")" '{cniVersion: "1.0.0", name: "lab", plugins: [{
      type: "bridge", isDefaultGateway: true, hairpinMode: true, ipam: {type: "host-local", subnet: $pods}}]}' |
    on "$1" tee /etc/cni/net.d/lab.conflist >/dev/null
  on "$1" kubectl wait --for=condition=Ready "node/$1" --timeout=2m >/dev/null
}

# Ending a node's process 1 ends all that runs in it, and takes its mounts along.
remove_node() {
  local cgroup
  if [ -f "$work/$1/parent" ]; then
    kill -KILL "$(cat "$work/$1/parent")"
  fi
  for cgroup in $(cgroups "$1"); do
    if [ -d "$cgroup" ]; then
      eventually 30 find "$cgroup" -depth -type d -delete
    fi
  done
  if [ -e "/run/netns/$(netns "$1")" ]; then
    ip netns delete "$(netns "$1")"
  fi
}
