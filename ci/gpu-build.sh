# shellcheck shell=bash
# Builds what ci/gpu runs and ci/bundle packs. Source common.sh first.

: "${root:?source common.sh first}"
# shellcheck source=launch/build.sh
source "$root/launch/build.sh"

readonly gpu_programs=(dtest gpu_devices gpu_oracle gpu_bandwidth gpu_user_kernels)
readonly profiler_plugin=libnccl-profiler-dtest.so

# build_gpu_programs [OPTION OF launch/setup]...: prints the folder that they are in.
build_gpu_programs() {
  "$root/launch/setup" "$@" test || return
  say "building preset 'test'; the log is $(build_dir test)/build.log"
  configure_preset test -DDTEST_PORTABLE=ON || return
  has_nccl test || die "CUDA and NCCL were not both found; see $(build_dir test)/configure.log"
  build_preset test --target "${gpu_programs[@]}" || return
  build_dir test
}

require_gpu_programs() {
  local program
  for program in "${gpu_programs[@]}"; do
    [[ -x $1/$program ]] || die "there is no $program in $1; it takes a build of the tests, with CUDA and NCCL"
  done
  [[ -f $1/$profiler_plugin ]] || die "there is no $profiler_plugin in $1; it is built with dtest"
}

describe_checkout() { git -C "$root" describe --always --dirty 2>/dev/null || echo 'not a git checkout'; }
