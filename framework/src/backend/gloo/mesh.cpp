// The rendezvous uses MPI's PMPI_ names, so that a layer which plants faults in MPI leaves it alone.
#include "mesh.hpp"

#include <fmt/format.h>
#include <gloo/transport/tcp/device.h>

#include <algorithm>
#include <cstdlib>
#include <future>

#include <dtest/backend.hpp>

#include "threads.hpp"

namespace dtest::gloo_backend {
namespace {

/// Deadlines are the watchdog's. To Gloo's waits, a timeout of zero means "at once".
constexpr std::chrono::years never{10};

void check(int code, const char* call) {
  if (code != MPI_SUCCESS)
    throw Error(fmt::format("{} failed with code {} in Gloo's rendezvous", call, code));
}

int rank_in(MPI_Comm members) {
  int rank = 0;
  check(PMPI_Comm_rank(members, &rank), "MPI_Comm_rank");
  return rank;
}

int size_of(MPI_Comm members) {
  int size = 0;
  check(PMPI_Comm_size(members, &size), "MPI_Comm_size");
  return size;
}

/// Returns once every rank has done `step`, and throws on all of them if it failed on any.
template <class Step>
void together(MPI_Comm members, const char* what, Step step) {
  std::string reason;
  int failed = -1;
  try {
    step();
  } catch (const std::exception& error) {
    reason = fmt::format(": {}", error.what());
    failed = rank_in(members);
  }
  check(PMPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, members), "MPI_Allreduce");
  if (failed < 0) return;
  throw Error(fmt::format("Gloo could not {} on rank {} of the new communicator{}", what,
                          reason.empty() ? failed : rank_in(members), reason));
}

}  // namespace

Device open_device(bool one_host) {
  gloo::transport::tcp::attr where;
  if (const char* name = std::getenv("GLOO_SOCKET_IFNAME")) where.iface = name;
  if (one_host) where.hostname = "127.0.0.1";  // An interface overrules it.
  const auto create = [&] {
    prepare_thread();
    return gloo::transport::tcp::CreateDevice(where);
  };
  try {
    return std::async(std::launch::async, create).get();
  } catch (const std::exception& error) {
    throw Error(
        fmt::format("Gloo has no address to listen on; set GLOO_SOCKET_IFNAME to one network interface "
                    "of this host ({})",
                    error.what()));
  }
}

Mesh::Mesh(const Device& device, MPI_Comm members) : Context(rank_in(members), size_of(members)) {
  setTimeout(never);
  auto tcp = device->createContext(rank, size);
  tcp->setTimeout(never);
  device_ = device;
  transportContext_ = transport_ = std::make_shared<AbortableTransport>(tcp);
  if (size == 1) return;

  // Each pair has an address of its own, and all have one length.
  std::vector<char> mine;
  std::ptrdiff_t length = 0;
  together(members, "listen", [&] {
    for (int peer = 0; peer < size; ++peer) {
      if (peer == rank) continue;
      const std::vector<char> address = tcp->createPair(peer)->address().bytes();
      length = std::ssize(address);
      mine.resize(static_cast<std::size_t>(size * length));
      std::ranges::copy(address, mine.begin() + peer * length);
    }
  });
  std::vector<char> theirs(mine.size());
  const auto count = static_cast<int>(length);
  check(PMPI_Alltoall(mine.data(), count, MPI_BYTE, theirs.data(), count, MPI_BYTE, members), "MPI_Alltoall");

  // No rank may go on, and perhaps abort, while a peer is still connecting to it.
  together(members, "connect", [&] {
    // A connection waits up to 10 ms for the device thread, so in each round all ranks pair off at once.
    for (int round = 0; round < size; ++round) {
      const int peer = (round + size - rank) % size;
      const auto address = theirs.begin() + peer * length;
      if (peer != rank) tcp->getPair(peer)->connect({address, address + length});
    }
  });
}

}  // namespace dtest::gloo_backend
