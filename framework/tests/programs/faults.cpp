#include "faults.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace faults {
namespace {

using dtest::Op;

volatile bool forever = true;
int* volatile nowhere = reinterpret_cast<int*>(16);

[[gnu::noinline]] int recurse(const volatile char* caller) {
  volatile char frame[256] = {*caller};
  return forever ? recurse(frame) + frame[1] : 0;
}

[[gnu::noinline]] void spin_forever() {
  while (forever) continue;
}

/// The test's own use of MPI, in which nothing can release the peers.
void use_own_mpi(dtest::World& world, const std::string& fault, bool guilty) {
  int value = 1;
  if (guilty && fault == "own_skipped") return;
  if (guilty && fault == "own_other")
    MPI_Bcast(&value, 1, MPI_INT, (world.rank() + 1) % world.size(), world.mpi());
  if (guilty && fault == "own_segfault") MPI_Allreduce(nowhere, &value, 1, MPI_INT, MPI_SUM, world.mpi());
  if (guilty && fault == "own_error") MPI_Send(&value, 1, MPI_INT, world.size(), 0, world.mpi());
  if (guilty) strike(fault.substr(4));
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, world.mpi());
}

}  // namespace

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void strike(const std::string& fault) {
  const char start = 0;
  if (fault == "require") REQUIRE(fault == "planted");
  if (fault == "fail") FAIL("planted");
  if (fault == "throw") throw std::runtime_error("planted");
  if (fault == "loop") spin_forever();
  if (fault == "sleep") sleep(1000);
  if (fault == "stop") raise(SIGSTOP);
  if (fault == "segfault") *nowhere = 1;
  if (fault == "overflow") recurse(&start);
  if (fault == "abort") std::abort();
  if (fault == "terminate") std::terminate();
  if (fault == "exit") std::exit(0);
  if (fault == "_exit") _exit(0);
  if (fault == "mpi_abort") MPI_Abort(MPI_COMM_WORLD, 0);
  if (fault == "finalize") MPI_Finalize();
  if (fault == "chdir" && chdir("/") != 0) std::abort();
  if (fault == "kill") raise(SIGKILL);
  if (fault == "term") raise(SIGTERM);
}

void take_part(dtest::World& world, const std::string& fault, bool guilty) {
  if (fault.starts_with("own_")) return use_own_mpi(world, fault, guilty);
  const auto commits = [&](const char* name) { return guilty && fault == name; };
  if (guilty) strike(fault);
  if (commits("skipped")) return;
  if (commits("other")) world.barrier();
  const auto data = world.upload(std::vector<int>(commits("count") ? 9 : 8, 1));
  dtest::View view = data;
  if (commits("dtype")) view.dtype = dtest::Dtype::uint32;
  world.all_reduce(view, commits("op") ? Op::max : Op::sum);
  CHECK(world.download(data) == std::vector<int>(8, world.size()));
}

}  // namespace faults
