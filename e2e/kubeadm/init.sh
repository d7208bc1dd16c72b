#!/usr/bin/env bash
# init.sh FOLDER NAME ADDRESS: process 1 of a node, already in namespaces of its own. All that it writes lands in FOLDER.
set -euo pipefail

folder=$1 name=$2 address=$3
hostname "$name"

for path in /etc /usr/libexec /var/lib /var/log; do
  mkdir -p "$folder/changes$path" "$folder/work$path"
  mount -t overlay none -o "lowerdir=$path,upperdir=$folder/changes$path,workdir=$folder/work$path" "$path"
done
# These get plain folders, as an overlay cannot be the base of another.
for path in /etc/kubernetes /var/lib/containerd /var/lib/etcd /var/lib/kubelet /var/log/pods; do
  mkdir -p "$path" "$folder/plain$path"
  mount --bind "$folder/plain$path" "$path"
done
mount -t tmpfs none /run

# Mounted afresh, each hierarchy has the node's own cgroup as its root.
mount -t tmpfs -o mode=755 none /sys/fs/cgroup
cut -d: -f2 /proc/self/cgroup | while read -r controllers; do
  hierarchy=${controllers#name=}
  mkdir "/sys/fs/cgroup/${hierarchy:=unified}"
  case $controllers in
    "") mount -t cgroup2 none /sys/fs/cgroup/unified ;;
    name=*) mount -t cgroup -o "none,$controllers" none "/sys/fs/cgroup/$hierarchy" ;;
    *) mount -t cgroup -o "$controllers" none "/sys/fs/cgroup/$hierarchy" ;;
  esac
done

# The kubelet sets these for the whole machine unless it finds them so, so it is shown files that say so.
while read -r setting value; do
  copy=$(mktemp -p /run)
  echo "$value" >"$copy"
  mount --bind "$copy" "/proc/sys/$setting"
done <<'SETTINGS'
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
SETTINGS
mount --make-rshared /

rm -f /etc/resolv.conf
echo "nameserver $address" >/etc/resolv.conf
printf '127.0.0.1 localhost\n%s %s\n' "$address" "$name" >/etc/hosts
mkdir -p /etc/cni/net.d
containerd --config "$(dirname "$0")/containerd.toml" &>"$folder/containerd.log" &

# What systemd would do for the kubelet.
touch "$folder/started"
while sleep 0.5; do
  [ -f /var/lib/kubelet/config.yaml ] && [ -f /var/lib/kubelet/kubeadm-flags.env ] || continue
  read -ra flags < <(cut -d'"' -f2 /var/lib/kubelet/kubeadm-flags.env)
  kubelet --config /var/lib/kubelet/config.yaml --kubeconfig /etc/kubernetes/kubelet.conf "${flags[@]}" &>>"$folder/kubelet.log" &
  echo $! >/run/kubelet.pid
  wait $! || true
done
