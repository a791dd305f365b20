#!/usr/bin/env bash
# hosts.sh MPIEXEC RANK_TESTS ENDURE: runs the rank tests under Hydra on three hosts, with 2, 1 and 2 ranks, and
# then lets the network and the ranks fail. Each host is a network namespace on one bridge.
set -euo pipefail

case ${1-} in
  --inside) shift ;;
  10.0.0.*) # Hydra takes this script for rsh.
    exec nsenter --net="/run/netns/host${1##*.}" unshare --uts \
      sh -c "hostname host${1##*.}; exec ${*:2}"
    ;;
  *)
    # Nothing outlives the namespace of processes.
    isolate=(unshare --map-root-user --net --mount --pid --mount-proc --kill-child)
    "${isolate[@]}" true 2>/dev/null || exit 77 # skipped: this system allows no namespaces
    exec "${isolate[@]}" "$0" --inside "$@"
    ;;
esac
mpiexec=$1 rank_tests=$2 endure=$3

mount -t tmpfs tmpfs /run
ip link set lo up
ip link add bridge type bridge
ip address add 10.0.0.254/24 dev bridge
ip link set bridge up
for host in 1 2 3; do
  ip netns add host$host
  ip link add port$host type veth peer name eth0 netns host$host
  ip link set port$host master bridge up
  ip -n host$host address add 10.0.0.$host/24 dev eth0
  ip -n host$host link set lo up
  ip -n host$host link set eth0 up
done

HYDRA_LAUNCHER_EXEC=$(realpath "$0")
export HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC HYDRA_IFACE=bridge
launch() { timeout 200 "$mpiexec" --hosts 10.0.0.1:2,10.0.0.2:1,10.0.0.3:2 -n 5 "$@"; }

die() {
  cat /run/job/output
  echo "FAILED: $*"
  exit 1
}

# begin TITLE COMMAND...: starts a job that runs `endure`, and returns when its ranks have all met.
begin() {
  echo "$1"
  rm -rf /run/job
  mkdir /run/job
  launch "${@:2}" &>/run/job/output &
  job=$!
  until [[ $(cat /run/job/rank? 2>/dev/null | wc -l) == 5 ]]; do
    kill -0 $job 2>/dev/null || die "the job did not start"
    sleep 0.05
  done
}

expect_output() { grep -Eq "$1" /run/job/output || die "the output lacks: $1"; }

expect_success() {
  touch /run/job/stop
  wait $job || die "the job did not survive"
}

# expect_failure SECONDS
expect_failure() {
  local began=$SECONDS
  if wait $job; then die "the job succeeded"; fi
  ((SECONDS - began <= $1)) || die "the job took $((SECONDS - began)) s to end"
}

# drop HOST RULE...: the host's kernel loses the packets that an nftables rule matches.
drop() {
  ip netns exec "$1" nft "add table ip faults; add chain ip faults in { type filter hook input priority 0; };
                          add rule ip faults in ${*:2} counter drop"
}
mend() { ip netns exec "$1" nft delete table ip faults; }

for source in "$(dirname "$0")"/../ranks/*.cpp; do
  echo "The rank tests of ${source##*/}"
  launch "$rank_tests" --source-file="*/ranks/${source##*/}"
done

# A link stays out of use for up to two seconds after it is back: the kernel reports a carrier once a second,
# and repeats an ARP request as seldom.
export BELAY_PEER_TIMEOUT=10
begin "A short outage" "$endure" /run/job
ip link set port2 down
sleep 1.5
ip link set port2 up
expect_success

BELAY_PEER_TIMEOUT=2
begin "A rank that is busy for longer than the time-out" --show-network "$endure" /run/job 3
expect_success
expect_output 'the host of rank 3 has 2 of 5 ranks'
expect_output 'interface +eth0'

begin "Packet loss" "$endure" /run/job
drop host2 numgen random mod 100 '<' 5
sleep 2.5
until [[ $(ip netns exec host2 nft list ruleset) =~ packets\ [0-9]{2} ]] || ! kill -0 $job; do sleep 0.1; done
expect_success
mend host2

begin "A killed rank" "$endure" /run/job
kill -KILL "$(</run/job/rank2)"
expect_failure 5

# The shell keeps the launcher from noticing, as some launchers do not.
begin "A killed rank that the launcher misses" sh -c '"$@" || sleep 60' rank "$endure" /run/job 60
kill -KILL "$(</run/job/rank4)"
expect_failure 5
expect_output 'has lost rank 4 on host3'

begin "A cut between two hosts" "$endure" /run/job
drop host1 ip saddr 10.0.0.3
expect_failure 7
expect_output 'on host1 has lost rank [34] on host3|on host3 has lost rank [01] on host1'
mend host1

begin "A partition" "$endure" /run/job
ip link set port2 down
expect_failure 7
expect_output 'has lost rank 2 on host2: its host has not answered for 2 s'
# No launcher can reach the rank that is cut off, so it must end by itself.
timeout 5 tail --pid="$(</run/job/rank2)" --sleep-interval=0.1 -f /dev/null || die "rank 2 is still running"
