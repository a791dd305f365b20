#!/bin/sh
# small_shm.sh COMMAND...: runs a command with a /dev/shm of its own, of 1 MB, as in a small container.
if [ "$(id -u)" = 0 ]; then namespaces=-m; else namespaces=-rm; fi
unshare "$namespaces" true 2>/dev/null || exit 77 # skipped: this system allows no namespaces
exec unshare "$namespaces" sh -c 'mount -t tmpfs -o size=1m tmpfs /dev/shm && exec "$@"' sh "$@"
