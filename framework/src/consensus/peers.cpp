#include "consensus/peers.hpp"

#include <numeric>

#include "backend/mpi/library.hpp"
#include "util/poll.hpp"

namespace dtest {
namespace {

enum Tag : int { vote_tag = 1, text_tag, group_tag };

void wait_for(MPI_Request& request) {
  // Open MPI itself yields in a test that finds nothing. Yielding again each time would double the wait.
  constexpr int tests_in_a_row = 8;
  poll([&] {
    int done = 0;
    for (int test = 0; test < tests_in_a_row && done == 0; ++test)
      check_mpi(PMPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    return done != 0;
  });
}

void send_bytes(const void* data, std::size_t bytes, int to, Tag tag, MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(PMPI_Isend(data, static_cast<int>(bytes), MPI_BYTE, to, tag, comm, &request), "MPI_Isend");
  wait_for(request);
}

void receive_bytes(void* data, std::size_t bytes, int from, Tag tag, MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(PMPI_Irecv(data, static_cast<int>(bytes), MPI_BYTE, from, tag, comm, &request), "MPI_Irecv");
  wait_for(request);
}

}  // namespace

Peers::Peers() {
  check_mpi(PMPI_Comm_dup(MPI_COMM_WORLD, &comm_), "MPI_Comm_dup");
  int size = 0;
  MPI_Comm_size(comm_, &size);
  MPI_Comm_rank(comm_, &rank_);
  everyone_.resize(static_cast<std::size_t>(size));
  std::iota(everyone_.begin(), everyone_.end(), 0);

  MPI_Comm local = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &local),
            "MPI_Comm_split_type");
  MPI_Comm_rank(local, &local_rank_);
  MPI_Comm_size(local, &local_size_);
  PMPI_Comm_free(&local);
}

void Peers::send(int to, const Ballot& ballot) const {
  send_bytes(&ballot, sizeof ballot, to, vote_tag, comm_);
}

Ballot Peers::receive(int from) const {
  Ballot ballot{0};
  receive_bytes(&ballot, sizeof ballot, from, vote_tag, comm_);
  return ballot;
}

std::vector<std::string> Peers::collect(Group group, const std::string& text) const {
  if (rank_ != 0) {
    send_bytes(text.data(), text.size(), 0, text_tag, comm_);
    return {};
  }
  std::vector<std::string> texts{text};
  for (const int from : group.subspan(1)) {
    MPI_Status status;
    poll([&] {
      int arrived = 0;
      check_mpi(PMPI_Iprobe(from, text_tag, comm_, &arrived, &status), "MPI_Iprobe");
      return arrived != 0;
    });
    int bytes = 0;
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    std::string& received = texts.emplace_back(static_cast<std::size_t>(bytes), '\0');
    receive_bytes(received.data(), received.size(), from, text_tag, comm_);
  }
  return texts;
}

std::string Peers::broadcast(std::string text, MPI_Comm members) const {
  const auto share = [comm = members == MPI_COMM_NULL ? comm_ : members](void* data, std::size_t bytes) {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(PMPI_Ibcast(data, static_cast<int>(bytes), MPI_BYTE, 0, comm, &request), "MPI_Ibcast");
    wait_for(request);
  };
  std::size_t bytes = text.size();
  share(&bytes, sizeof bytes);
  text.resize(bytes);
  if (bytes > 0) share(text.data(), bytes);
  return text;
}

MPI_Comm Peers::make_comm(Group group) const {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group members = MPI_GROUP_NULL;
  MPI_Comm_group(comm_, &all);
  check_mpi(MPI_Group_incl(all, static_cast<int>(group.size()), group.data(), &members), "MPI_Group_incl");
  MPI_Comm made = MPI_COMM_NULL;
  const int result = PMPI_Comm_create_group(comm_, members, group_tag, &made);
  MPI_Group_free(&members);
  MPI_Group_free(&all);
  check_mpi(result, "MPI_Comm_create_group");
  return made;
}

}  // namespace dtest
