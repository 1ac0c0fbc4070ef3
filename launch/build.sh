# shellcheck shell=bash
# Quiet builds of a CMake preset. Source common.sh first.

: "${root:?source common.sh first}"

build_dir() {
  if [[ $1 == default ]]; then echo "$root/build"; else echo "$root/build/$1"; fi
}

has_nccl() { grep -qsx nccl "$(build_dir "$1")/dtest-backends"; }

has_cuda_toolkit() {
  have "${CUDACXX:-nvcc}" && return
  local home
  for home in "${CUDAToolkit_ROOT:-}" "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /opt/cuda; do
    [[ -n $home && -x $home/bin/nvcc ]] && return
  done
  return 1
}

# How many compilers this machine or container can run at once. CMAKE_BUILD_PARALLEL_LEVEL overrides it.
parallel_jobs() {
  if [[ ${CMAKE_BUILD_PARALLEL_LEVEL:-} =~ ^[1-9][0-9]*$ ]]; then
    echo "$CMAKE_BUILD_PARALLEL_LEVEL"
    return
  fi
  local -r bytes_per_job=$((1536 << 20))
  local jobs quota period bytes file
  # nproc obeys the OpenMP variables, which MPI users often set to 1.
  jobs=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc 2>/dev/null) || jobs=1
  if read -r quota period 2>/dev/null </sys/fs/cgroup/cpu.max && [[ $quota != max ]]; then
    ((quota / period < jobs)) && jobs=$(((quota + period - 1) / period))
  fi
  local limits=()
  if [[ $(cat /proc/meminfo 2>/dev/null) =~ MemAvailable:\ *([0-9]+) ]]; then
    limits+=($((BASH_REMATCH[1] * 1024)))
  fi
  for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    if read -r bytes 2>/dev/null <"$file" && [[ $bytes =~ ^[0-9]+$ ]]; then limits+=("$bytes"); fi
  done
  for bytes in "${limits[@]}"; do
    ((bytes / bytes_per_job < jobs)) && jobs=$((bytes / bytes_per_job))
  done
  echo $((jobs > 0 ? jobs : 1))
}

# logged PRESET STEP COMMAND...: runs COMMAND in the checkout, and shows its output only if it fails.
# A lock makes jobs that were started together take turns in the build folder.
logged() {
  local preset=$1 step=$2 dir
  shift 2
  dir=$(build_dir "$preset")
  if ! mkdir -p -- "$dir" 2>/dev/null || [[ ! -w $dir ]]; then
    say "cannot write to $dir; check its owner, or use a checkout that you own"
    return 1
  fi
  (
    if have flock && ! flock --nonblock 9 2>/dev/null; then
      say "waiting for another build in $dir"
      flock 9 2>/dev/null || true # Some cluster file systems have no locks.
    fi
    cd -- "$root" && "$@" >"$dir/$step.log" 2>&1 </dev/null 9>&- && exit
    cat -- "$dir/$step.log" >&2
    say "the $step step of preset '$preset' failed; the log above is $dir/$step.log"
    exit 1
  ) 9>"$dir/.lock"
}

# configure_preset PRESET [ARGUMENT FOR cmake]...
configure_preset() {
  local forget=()
  # CMake remembers that it found no CUDA compiler, and would never look again.
  if grep -qs '^CMAKE_CUDA_COMPILER:.*NOTFOUND$' "$(build_dir "$1")/CMakeCache.txt"; then
    forget=(-U CMAKE_CUDA_COMPILER)
  fi
  logged "$1" configure cmake --preset "$1" "${forget[@]}" "${@:2}"
}

# build_preset PRESET [ARGUMENT FOR cmake --build]...
build_preset() {
  logged "$1" build cmake --build --preset "$1" --parallel "$(parallel_jobs)" "${@:2}"
}
