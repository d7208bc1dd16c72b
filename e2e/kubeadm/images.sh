#!/usr/bin/env bash
# images.sh FOLDER CONTEXT: builds the images that a node runs, and bootwatch's from CONTEXT, as FOLDER/*.tar.
# No registry is used: each starts from scratch. Run it in mount and network namespaces of its own.
set -euo pipefail

folder=$1 context=$2
version=$(kubeadm version --output short)
root=$folder/build/root
mkdir -p "$folder"
# buildah keeps caches in these, whatever it is told.
mount -t tmpfs none /var/lib
mount -t tmpfs none /run

# build NAME:TAG CONTAINERFILE CONTEXT
build() {
  local buildah=(buildah --root "$folder/build/storage" --runroot /run/buildah --storage-driver vfs)
  "${buildah[@]}" build --quiet --pull-never --network none --file "$2" --tag "localhost/lab/$1" "$3" >/dev/null
  "${buildah[@]}" push --quiet "localhost/lab/$1" "docker-archive:$folder/${1%:*}.tar:localhost/lab/$1"
  rm -rf "$folder/build"
}

# Puts the libraries that the arguments link to where the loader looks.
add_libraries() {
  { ldd "$@" 2>/dev/null || true; } | grep -oE '/[^ :]+ \(' | tr -d ' (' | sort -u | while read -r library; do
    case $library in
      */ld-linux*) install -D "$library" "$root$library" ;;
      *) install -D "$library" "$root/lib/$(uname -m)-linux-gnu/$(basename "$library")" ;;
    esac
  done
}

# program_image NAME:TAG PROGRAM [ARGUMENT]
program_image() {
  local program
  program=$(command -v "$2")
  mkdir -p "$root/tmp"
  install -D "$program" "$root/usr/local/bin/$2"
  # Some Go programs link to nothing and still need the loader, which ldd then does not name.
  add_libraries "$program" /bin/true
  printf 'FROM scratch\nCOPY root/ /\nENV PATH=/usr/local/bin:/usr/sbin\nENTRYPOINT ["/usr/local/bin/%s"%s]\n' \
    "$2" "${3:+, \"$3\"}" >"$folder/build/Containerfile"
  build "$1" "$folder/build/Containerfile" "$folder/build"
}

program_image pause:lab sleep infinity
program_image etcd:lab etcd
program_image coredns:v1.8.4 coredns
for component in apiserver controller-manager scheduler; do
  program_image "kube-$component:$version" "kube-$component"
done

extensions=/usr/lib/$(uname -m)-linux-gnu/xtables
mkdir -p "$root$extensions" "$root/usr/sbin"
cp -a "$extensions/." "$root$extensions"
install -D /etc/protocols "$root/etc/protocols"
cp /usr/sbin/xtables-nft-multi "$root/usr/sbin/"
for name in iptables{,-save,-restore} ip6tables{,-save,-restore}; do
  ln -s xtables-nft-multi "$root/usr/sbin/$name"
done
add_libraries /usr/sbin/xtables-nft-multi "$extensions"/*.so
program_image "kube-proxy:$version" kube-proxy

build bootwatch:e2e "$(dirname "$0")/../../Containerfile" "$context"
