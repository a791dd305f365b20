#!/usr/bin/env bash
# Usage: tests/tools/slurm.sh [COMMAND]...
# Runs slurm.py on build/, or COMMAND, under a real Slurm of one node. Debian's packages are unpacked into
# build-slurm/ and not installed, and the daemons live in namespaces of their own. Needs root.
# shellcheck source=tools/prepare.sh
source "$(dirname "$0")/../../tools/prepare.sh"
answer_help "$@"
packages=$root/build-slurm

if (($$ != 1)); then
  if ((EUID != 0)) || ! unshare --net --mount true; then
    echo "$script: skipped, since Slurm needs root and namespaces."
    exit 0
  fi
  if [[ ! -e $packages/ready ]]; then
    mkdir -p "$packages"/{archives/partial,files/usr}
    apt-get update -qq
    apt-get install -qq --download-only --no-install-recommends -o Dir::Cache::archives="$packages/archives" \
      -o APT::Sandbox::User=root -o DPkg::Lock::Timeout=120 munge slurm-client slurmctld slurmd
    find "$packages/archives" -name '*.deb' -exec dpkg-deb --extract {} "$packages/files" \;
    touch "$packages/ready"
  fi
  # Every daemon ends with the first process of the new namespace, which is this script.
  exec unshare --net --mount --uts --ipc --pid --mount-proc --kill-child "$0" "$@"
fi

ip link set lo up
hostname node
mount -t overlay overlay -o lowerdir="$packages/files/usr:/usr" /usr
mount -t tmpfs tmpfs /run
mkdir /run/{munge,slurm}
# Slurm finds no address where only loopback has one.
ip address add 10.0.0.1/32 dev lo
printf '127.0.0.1 localhost\n10.0.0.1 node\n' >/run/hosts
mount --bind /run/hosts /etc/hosts

export SLURM_CONF=/run/slurm/slurm.conf
cat >$SLURM_CONF <<CONF
ClusterName=belay
SlurmctldHost=node
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm/spool
SlurmctldLogFile=/run/slurm/controller.log
SlurmdLogFile=/run/slurm/node.log
TmpFS=/run/slurm
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=node CPUs=8
PartitionName=all Nodes=node Default=YES
CONF
mungekey --create --keyfile /run/munge/key
munged --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld-wlm # the names without the suffix come only from installing
slurmd-wlm -d /usr/sbin/slurmstepd-wlm
if ! timeout 60 srun true; then
  tail /run/slurm/*.log >&2
  die "Slurm did not start."
fi

(($# > 0)) || set -- "$root"/tests/tools/slurm.py "$root"/build/{tools/mpiexec,tests/tools/faults} "$root"/docs/launcher.md
"$@"
