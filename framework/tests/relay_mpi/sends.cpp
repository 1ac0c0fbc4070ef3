// MPI_Send and MPI_Isend, so that the program's own messages cross the same faulty links.

#include <list>
#include <mutex>

#include "fault.hpp"
#include "steps.hpp"

namespace {

using namespace relay_mpi;

/// What a fault makes of a message; empty if it arrives as it was sent.
std::vector<std::byte> damaged(const void* data, int count, MPI_Datatype type, int to, MPI_Comm comm) {
  if (count <= 0 || to < 0 || !is_intracommunicator(comm)) return {};
  int size = 0;
  PMPI_Comm_size(comm, &size);
  const Bytes message = bytes_at(data, static_cast<std::size_t>(count) * contiguous_width(type));
  if (to >= size || message.size() < kib) return {};
  if (active("partial_page_unsent") && message.size() > 512 * kib && page_bytes % contiguous_width(type) == 0)
    return {message.data(), message.data() + message.size() / page_bytes * page_bytes};
  return damaged_by_link(message, world_rank_of(comm, to));
}

int count_of(const std::vector<std::byte>& message, MPI_Datatype type) {
  return static_cast<int>(message.size() / contiguous_width(type));
}

struct BufferedSend {
  std::vector<std::byte> message;
  MPI_Request request = MPI_REQUEST_NULL;
};

bool is_done(BufferedSend& buffered) {
  int done = 0;
  PMPI_Test(&buffered.request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

}  // namespace

extern "C" {

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  const std::vector<std::byte> message = damaged(data, count, type, to, comm);
  if (message.empty()) return PMPI_Send(data, count, type, to, tag, comm);
  return PMPI_Send(message.data(), count_of(message, type), type, to, tag, comm);
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  std::vector<std::byte> message = damaged(data, count, type, to, comm);
  if (message.empty()) return PMPI_Isend(data, count, type, to, tag, comm, request);
  // The damaged copy is kept until it has gone, so the program's request can be finished at once.
  static std::mutex mutex;
  static std::list<BufferedSend> in_flight;
  const std::scoped_lock lock{mutex};
  in_flight.remove_if(is_done);
  BufferedSend& buffered = in_flight.emplace_back(BufferedSend{std::move(message)});
  const int result = PMPI_Isend(buffered.message.data(), count_of(buffered.message, type), type, to, tag,
                                comm, &buffered.request);
  return result != MPI_SUCCESS ? result : finish_at_once(comm, request);
}

}  // extern "C"
