#!/usr/bin/env bash
# tools.sh SET: installs a set of programs into the lab's cache, once, and prints its bin folder. It needs no root.
# Most come from conda-forge, through micromamba if that is on PATH, or else through Python and pip. The two that
# conda-forge lacks are taken from PATH, or else unpacked from Debian's packages.
set -euo pipefail

name=${1:?usage: tools.sh SET}
debian_program=
case $name in
  kubernetes-*) version=${name#*-}; specs=("kubernetes-server=$version" "kubernetes-client=$version" etcd=3.4.16) ;;
  node-*) specs=("kubernetes-node=${name#*-}" coredns=1.8.4) ;;
  helm3) specs=(kubernetes-helm=3.19.0) ;;
  helm4) specs=(kubernetes-helm=4.2.0) ;;
  chromium) specs=(chromium fonts-dejavu-core) debian_program=usr/lib/chromium/chromium ;;
  promtool) specs=(prometheus) debian_program=usr/bin/promtool ;;
  linters) specs=(shellcheck=0.11.0 cargo-deny=0.19.0) ;;
  peers) specs=(ripgrep angle-grinder stern) ;;
  *) echo "tools.sh: there is no set named $name" >&2; exit 2 ;;
esac

if [ -n "$debian_program" ] && found=$(command -v "$name"); then
  dirname "$found"
  exit
fi

cache=${BOOTWATCH_LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/bootwatch-lab}
prefix=$cache/$name

install_with_rattler() {
  local modules=$cache/rattler
  if [ ! -d "$modules/rattler" ]; then
    local python=python3
    if ! python3 -m pip --version >/dev/null 2>&1; then
      python3 -m venv "$cache/venv"
      python=$cache/venv/bin/python
    fi
    "$python" -m pip install --quiet --target "$modules" py-rattler
  fi
  PYTHONPATH=$modules python3 - "$prefix" "${specs[@]}" <<'PYTHON'
import asyncio, os, sys, rattler
records = asyncio.run(rattler.solve(["conda-forge"], sys.argv[2:], virtual_packages=rattler.VirtualPackage.detect()))
asyncio.run(rattler.install(records, sys.argv[1], show_progress=False))
os._exit(0)  # Its threads can crash the interpreter's own shutdown.
PYTHON
}

unpack_from_debian() {
  local missing="tools.sh: $name cannot be unpacked on this system; install it and put it on PATH"
  command -v apt-get >/dev/null || { echo "$missing" >&2; exit 1; }
  local apt=(apt-get -qq -o "Dir::State::Lists=$prefix/lists" -o "Dir::Cache=$prefix/apt" -o Debug::NoLocking=true)
  mkdir -p "$prefix"/{bin,lists/partial,apt/archives/partial}
  "${apt[@]}" update
  "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "${specs[@]}"
  for package in "$prefix"/apt/archives/*.deb; do
    dpkg-deb --extract "$package" "$prefix/root"
  done
  rm -rf "$prefix/lists" "$prefix/apt"
  [ -x "$prefix/root/$debian_program" ] || { echo "$missing" >&2; exit 1; }
  local libraries
  libraries=$(find "$prefix/root" -name '*.so*' -printf '%h\n' | sort -u | paste -sd:)
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q XDG_DATA_HOME=%q exec %q "$@"\n' \
    "$libraries" "$prefix/root/usr/share" "$prefix/root/$debian_program" >"$prefix/bin/$name"
  chmod +x "$prefix/bin/$name"
}

is_installed() { [ "$(cat "$prefix/.specs" 2>/dev/null)" = "${specs[*]}" ]; }

if ! is_installed; then
  mkdir -p "$cache"
  exec 9>"$cache/.lock"
  flock 9
  if ! is_installed; then
    echo "Installing ${specs[*]} into $prefix" >&2
    rm -rf "$prefix"
    if [ -n "$debian_program" ]; then
      unpack_from_debian >&2
    elif command -v micromamba >/dev/null; then
      micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${specs[@]}" >&2
    else
      install_with_rattler >&2
    fi
    echo "${specs[*]}" >"$prefix/.specs"
  fi
fi
echo "$prefix/bin"
