# shellcheck shell=bash
# The archive's env.sh. Source it in bash to use the archive's dtest and mpirun, wherever it was unpacked.

bundle=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd -P)

export PATH=$bundle/bin:$PATH
export LD_LIBRARY_PATH=$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# A distribution builds Open MPI with absolute paths, so a new prefix alone does not move them.
export OPAL_PREFIX=$bundle OPAL_BINDIR=$bundle/bin OPAL_LIBDIR=$bundle/lib OPAL_SYSCONFDIR=$bundle/etc
export OPAL_PKGLIBDIR=$bundle/lib/openmpi OPAL_PKGDATADIR=$bundle/share/openmpi
export PMIX_PREFIX=$bundle PMIX_INSTALL_PREFIX=$bundle PMIX_SYSCONFDIR=$bundle/etc
export PMIX_PKGLIBDIR=$bundle/lib/pmix PMIX_PKGDATADIR=$bundle/share/pmix
# The runner's plugins were built for another hwloc.
export HWLOC_PLUGINS_PATH=$bundle/lib/hwloc

# Containers and sandboxes often forbid reading another process's memory, and have little shared memory.
export OMPI_MCA_btl_vader_single_copy_mechanism=none PMIX_MCA_gds=hash

# shellcheck source=ci/gpu-libraries.sh
source "$bundle/ci/gpu-libraries.sh"
find_gpu_libraries "$bundle/bin/dtest"
unset bundle
