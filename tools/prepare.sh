# shellcheck shell=bash
# What the scripts in this folder share: getting the packages, and setting up a build folder.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
script=$(basename "$0")
version=$(sed -n "s/^  version: '\(.*\)',/\1/p" "$root/meson.build")

die() {
  echo "$script: $*" >&2
  exit 1
}

# A script's help is the comment at its top.
answer_help() {
  case ${1-} in
    -h | --help) sed -n '/^# shellcheck/q; 2,$s/^# \?//p' "$0" ;;
    --version) echo "$script (Belay) $version" ;;
    *) return 0 ;;
  esac
  exit 0
}

has_command() { command -v "$1" >/dev/null; }
has_library() { pkg-config --exists "$1" 2>/dev/null; }
has_header() { "${CXX:-clang++-19}" -E -xc++ -include "$1" /dev/null &>/dev/null; }
has_package() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

missing_things=() missing_packages=() toolchain=()

# need KIND NAME PACKAGE: notes Debian's PACKAGE if there is no command, library or header NAME.
need() {
  if "has_$1" "$2"; then return; fi
  missing_things+=("$2")
  missing_packages+=("$3")
}

install_missing() {
  if ((${#missing_things[@]} == 0)); then return; fi
  if ! has_command apt-get || [[ ! -e /etc/debian_version ]]; then
    die "install these and try again: ${missing_things[*]}. docs/building.md lists what is needed."
  fi
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then
    has_command sudo || die "there is no sudo. As root, run: apt-get install ${missing_packages[*]}"
    as_root=(sudo "${as_root[@]}")
  fi
  echo "$script: installing with apt-get: ${missing_packages[*]}"
  if ! "${as_root[@]}" apt-get update -qq ||
    ! "${as_root[@]}" apt-get install -qq --no-remove --no-install-recommends "${missing_packages[@]}" >/dev/null; then
    die "could not install them. Provide these and try again: ${missing_things[*]}"
  fi
  missing_things=() missing_packages=()
}

# CXX names another compiler than Debian's Clang 19; CC, AR and CXX_LD then choose its companions.
need_build_tools() {
  if [[ -z ${CXX-} ]]; then
    toolchain=(--native-file "$root/tools/clang-19.ini")
    need command clang++-19 clang-19
    need command ld.lld-19 lld-19
    need command llvm-ar-19 llvm-19
  elif ! has_command "$CXX"; then
    die "CXX is '$CXX', which is not a command. Unset it to use Clang 19."
  fi
  need command gfortran gfortran
  need command python3 python3
  need command meson meson
  need command ninja ninja-build
  need command pkg-config pkg-config
  need command cmake cmake # Meson finds range-v3 through it
  need command help2man help2man
  need library libfabric libfabric-dev
  need library pmix libpmix-dev
  need library libdw libdw-dev
  need library fmt libfmt-dev
  need library hwloc libhwloc-dev
  need header range/v3/version.hpp librange-v3-dev
}

# For setting up build/, which has the tests in it.
need_test_headers() { need header doctest/doctest.h doctest-dev; }

need_test_tools() {
  need_test_headers
  need command ip iproute2
  need command nft nftables
  need command mpiexec.hydra mpich
  need command cc gcc
  need command c++ g++
  need command make make
  need command autoconf autoconf
}

# from_conda FOLDER PACKAGE: for a program that Debian 12 lacks, or has in too old a version.
from_conda() {
  if [[ -d $root/$1/bin ]]; then return; fi
  has_command micromamba || die "install $2, which Debian 12 does not have, or micromamba."
  echo "$script: installing $2 from conda-forge in $1/"
  micromamba create -qy -p "$root/$1" -c conda-forge "$2"
}

# install_into PREFIX [COMMAND]...: installs a release build, through COMMAND if there is one.
install_into() {
  configure "$root/build-install" -Dtests=false
  meson configure "$root/build-install" --prefix "$1"
  compile "$root/build-install"
  "${@:2}" meson install -C "$root/build-install" --no-rebuild --quiet
}

# configure FOLDER [OPTION]...: a folder that is already set up keeps its options.
configure() {
  local options
  read -ra options <<<"${MESON_OPTIONS-}"
  if [[ -e $1/build.ninja ]]; then
    touch "$root/meson.build" # so that Meson finds new sources
  else
    meson setup "$1" "$root" "${toolchain[@]}" "${@:2}" "${options[@]}"
  fi
}

# Ninja's default of two more jobs than cores only makes a small machine slower.
compile() { ninja -C "$1" -j "$(nproc)" "${@:2}"; }
