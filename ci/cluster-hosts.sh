# shellcheck shell=bash disable=SC2154,SC2034  # the variables are those of ci/cluster
# The hosts node1 to node4, each with its own name, network and /dev/shm, and the steps that use them. They hang on
# a bridge of the host head, where the script itself runs.

readonly subnet=192.0.2 # reserved for examples
readonly hosts=(node1 node2 node3 node4)
readonly placement=(--host 'node1:2,node2:2,node3:2,node4:2' --mca plm_rsh_agent /run/rsh --mca plm_rsh_no_tree_spawn 1)
readonly mpirun=(mpirun -np 8 --bind-to none "${placement[@]}")

make_hosts() {
  local host number=0
  hostname head
  ip link set lo up
  ip link add switch type bridge
  ip address add "$subnet.254/24" dev switch
  ip link set switch up
  printf '127.0.0.1 localhost\n%s.254 head\n' "$subnet" >/run/hosts
  mount --bind /run/hosts /etc/hosts

  # /run/on HOST COMMAND... is the host's console.
  cat >/run/on <<'SCRIPT'
#!/bin/sh
host=$1
shift
exec nsenter --target "$(cat "/run/$host.pid")" --net --uts --ipc --mount --wd="$PWD" "$@"
SCRIPT
  # Like ssh, this passes no variables on, and does not get to a host that is cut off.
  cat >/run/rsh <<'SCRIPT'
#!/bin/sh
host=$1
shift
if [ -e "/run/$host.cut" ] || [ -e "/run/$(hostname).cut" ]; then
  echo "rsh: no route to host $host" >&2
  exit 255
fi
exec /run/on "$host" env -i PATH="$PATH" HOME=/run/tmp TMPDIR=/run/tmp sh -c "$*"
SCRIPT
  chmod +x /run/on /run/rsh

  for host in "${hosts[@]}"; do
    number=$((number + 1))
    echo "$subnet.$number $host" >>/run/hosts
    unshare --net --uts --ipc --mount sh -c \
      "hostname $host && mount -t tmpfs tmpfs /dev/shm && echo \$\$ >/run/$host.pid && exec sleep infinity" &
    await 20 test -s "/run/$host.pid"
    ip link add "$host" type veth peer name eth0 netns "$(<"/run/$host.pid")"
    ip link set "$host" master switch up
    /run/on "$host" sh -c "ip link set lo up && ip address add $subnet.$number/24 dev eth0 && ip link set eth0 up"
  done
}

# The host keeps its carrier, so packets vanish and no one is told.
cut_off() {
  ip link set "$1" nomaster
  : >"/run/$1.cut"
}

reconnect() {
  ip link set "$1" master switch
  rm "/run/$1.cut"
  for host in "${hosts[@]}"; do /run/on "$host" ip neighbour flush all; done
  ip neighbour flush all
}

step_suites() {
  attempt suites 7200 /run/on node1 "${mpirun[@]}" "$dtest" --backend mpi --level "$level" \
    --expect-hosts 4 --results results
  expect 0 "=len({rank['host'] for rank in r['ranks']}) == 4 and r['summary']['passed'] > 100"
}

step_locate() {
  attempt locate 600 /run/on node1 "${mpirun[@]}" "$dtest" locate --backend mpi --results results
  expect 0 "=len({rank['host'] for rank in r['ranks']}) == 4 and f is None"
}

# route add|delete HOST NUMBER: whether the host drops all that it sends to the host of that number.
route() { /run/on "$2" ip route "$1" blackhole "$subnet.$3"; }

step_doctor() {
  local doctor=("$dtest" doctor --timeout 10) host number=0
  attempt doctor 120 "${mpirun[@]}" "${doctor[@]}"
  expect 0 '8 of 8 answered, from 4 hosts' 'get through on 12 of the 12 ways'

  attempt doctor-variable-not-passed-on 120 /run/on node1 env NCCL_ALGO=Tree "${mpirun[@]}" "${doctor[@]}" --strict
  expect 2 'NCCL_ALGO differs' 'ranks 0-1 (host node1): Tree'

  /run/on node4 mount -o remount,size=16m /dev/shm
  /run/on node4 fallocate -l 10m /dev/shm/stale
  attempt doctor-small-shm 120 "${mpirun[@]}" "${doctor[@]}"
  expect 0 '/dev/shm is too small' 'ranks 6-7 (host node4)'
  /run/on node4 sh -c 'rm /dev/shm/stale && mount -o remount,size=50% /dev/shm'

  route add node2 3
  attempt doctor-two-hosts-apart 120 "${mpirun[@]}" "${doctor[@]}"
  expect 2 'hosts cannot reach each other' 'host node3 cannot be reached at 192.0.2.3 from host node2'
  route delete node2 3

  /run/on node3 ip neighbour replace "$subnet.1" lladdr 02:00:00:00:00:01 dev eth0
  attempt doctor-host-apart-from-rank-0 120 "${mpirun[@]}" "${doctor[@]}"
  expect 3 'no MPI message came from ranks 4-5'
  /run/on node3 ip neighbour delete "$subnet.1" dev eth0

  # Where a connection is refused at once, Open MPI ends the job.
  route add node3 1
  attempt doctor-no-route-to-rank-0 120 "${mpirun[@]}" "${doctor[@]}"
  expect '3 255' 'waiting for ranks 4-5' 'CUT SHORT'
  route delete node3 1

  cut_off node4
  attempt doctor-host-down 120 "$dtest" launch -np 8 doctor -- "${placement[@]}"
  expect 2 'no route to host node4' 'can run hostname on every host'
  reconnect node4

  # NCCL prefers an interface whose name starts with ib. These lead nowhere.
  for host in "${hosts[@]}"; do
    number=$((number + 1))
    /run/on "$host" sh -c "ip link add ib0 type veth peer name stub && ip address add 198.51.100.$number/24 dev ib0 &&
      ip link set ib0 up && ip link set stub up"
  done
  if [[ -n $standin ]]; then
    attempt doctor-wrong-interface 120 "${mpirun[@]}" --mca btl_tcp_if_include "$subnet.0/24" \
      --mca oob_tcp_if_include "$subnet.0/24" -x "LD_LIBRARY_PATH=$standin" "${doctor[@]}"
    expect 2 'NCCL would choose an interface that does not join the hosts'
  fi
  for host in "${hosts[@]}"; do /run/on "$host" ip link delete ib0; done
}

# cut_in_mid_run HOST NAME COMMAND...
cut_in_mid_run() {
  begin "$2" 90 "${@:3}"
  await 60 test -s "$folder/results/journal.jsonl" || true
  sleep 2
  cut_off "$1"
  started=$SECONDS
}

# ranks [HOST]: prints the process ids of the ranks. Fails if there is none.
ranks() {
  local process found=1
  for process in /proc/[0-9]*; do
    [[ $process/exe -ef $dtest ]] || continue
    grep -qsz ^OMPI_COMM_WORLD_RANK= "$process/environ" || continue
    if (($# == 0)) || [[ $process/ns/net -ef /proc/$(<"/run/$1.pid")/ns/net ]]; then
      echo "${process#/proc/}"
      found=0
    fi
  done
  return $found
}

has_no_ranks() { ! ranks; }

# The ranks on both sides must have ended by themselves before the host comes back.
finish_cut() {
  finish
  await 20 has_no_ranks || code='none, as ranks are left'
  reconnect "$1"
}

step_cut() {
  local endless=(--backend mpi --suite allreduce --level smoke --ranks 8 --dtype float32 --op sum --count 1024
    --repeat 100000000 --timeout 8 --results results)
  local launch=("$dtest" launch -np 8 "${endless[@]}" -- "${placement[@]}")

  cut_in_mid_run node3 cut-host /run/on node1 "${launch[@]}"
  finish_cut node3
  expect 3 'no rank on host node3 answers' 'could not start the job again' \
    "=f['kind'] == 'hang' and f['culprits'] == [4, 5]"

  # Open MPI's mpirun waits for its daemon there, and so ends only when the host is back.
  cut_in_mid_run node3 cut-host-under-mpirun /run/on node1 "${mpirun[@]}" "$dtest" "${endless[@]}"
  local in_time=true
  await 30 has_no_ranks || in_time=false
  reconnect node3
  finish
  $in_time || code='none, as ranks were left'
  expect 3 'no rank on host node3 answers' "=f['culprits'] == [4, 5]"

  cut_in_mid_run node1 cut-rank-0-with-its-launcher /run/on node1 "${launch[@]}"
  finish_cut node1
  expect 3 'host node1, where rank 0 is, seems cut off' "=f['culprits'] == [0, 1]"

  cut_in_mid_run node1 cut-rank-0-from-its-launcher "${launch[@]}"
  finish_cut node1
  expect 3 'rank 0 (node1) has not answered' "=f['culprits'] == [0, 1]"

  cut_in_mid_run node1 cut-rank-0-loses-power "${launch[@]}"
  ranks node1 | xargs -r kill -KILL || true
  finish_cut node1
  expect 3 'rank 0 (node1) has not answered' "=f['culprits'] == [0] and 'node1' in f['message']"
}
