#!/usr/bin/env bash
# tools.sh SET: installs a set of programs from conda-forge into the lab's cache, once, and prints its bin folder.
# It needs no root: micromamba if that is on PATH, or else Python and pip.
set -euo pipefail

name=${1:?usage: tools.sh SET}
case $name in
  kubernetes-*) version=${name#*-}; specs=("kubernetes-server=$version" "kubernetes-client=$version" etcd=3.4.16) ;;
  node-*) specs=("kubernetes-node=${name#*-}" coredns=1.8.4) ;;
  helm3) specs=(kubernetes-helm=3.19.0) ;;
  helm4) specs=(kubernetes-helm=4.2.0) ;;
  prometheus) specs=(prometheus) ;;
  browser) specs=(firefox geckodriver gtk3 alsa-lib dbus-glib xorg-libxtst) ;;
  linters) specs=(shellcheck=0.11.0 cargo-deny=0.19.0) ;;
  peers) specs=(ripgrep angle-grinder stern) ;;
  *) echo "tools.sh: there is no set named $name" >&2; exit 2 ;;
esac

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

is_installed() { [ "$(cat "$prefix/.specs" 2>/dev/null)" = "${specs[*]}" ]; }

if ! is_installed; then
  mkdir -p "$cache"
  exec 9>"$cache/.lock"
  flock 9
  if ! is_installed; then
    echo "Installing ${specs[*]} into $prefix" >&2
    rm -rf "$prefix"
    if command -v micromamba >/dev/null; then
      micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${specs[@]}" >&2
    else
      install_with_rattler >&2
    fi
    echo "${specs[*]}" >"$prefix/.specs"
  fi
fi
echo "$prefix/bin"
