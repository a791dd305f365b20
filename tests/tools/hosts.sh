#!/usr/bin/env bash
# hosts.sh MPIEXEC RANK_TESTS: runs the rank tests on three hosts, with 2, 1 and 1 ranks. Each host is a
# network namespace on one bridge, so its ranks share memory and reach the others through libfabric.
set -euo pipefail

if [[ ${1-} != --inside ]]; then
  unshare -rnm true 2>/dev/null || exit 77 # skipped: this system allows no namespaces
  exec unshare -rnm "$0" --inside "$@"
fi
mount -t tmpfs tmpfs /run
ip link add bridge type bridge
ip link set bridge up
for host in 0 1 2; do
  ip netns add host$host
  ip link add port$host type veth peer name eth0 netns host$host
  ip link set port$host master bridge up
  ip -n host$host address add 10.0.0.$((host + 1))/24 dev eth0
  ip -n host$host link set lo up
  ip -n host$host link set eth0 up
done

# shellcheck disable=SC2016 # each rank's own shell expands these
enter_host='hosts=(0 1 0 2); exec nsenter --net=/run/netns/host"${hosts[PMI_RANK]}" "$@"'
suites='*/ranks/messages.cpp,*/ranks/memory.cpp,*/ranks/collectives.cpp,*/ranks/windows.cpp'
exec "$2" -n 4 --timeout 200 bash -c "$enter_host" rank "$3" --source-file="$suites"
