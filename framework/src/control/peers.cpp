#include "control/peers.hpp"

#include <algorithm>
#include <numeric>

#include "backend/mpi/library.hpp"
#include "core/poll.hpp"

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

void send(const void* data, std::size_t bytes, int to, Tag tag, MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(PMPI_Isend(data, static_cast<int>(bytes), MPI_BYTE, to, tag, comm, &request), "MPI_Isend");
  wait_for(request);
}

void receive(void* data, std::size_t bytes, int from, Tag tag, MPI_Comm comm) {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(PMPI_Irecv(data, static_cast<int>(bytes), MPI_BYTE, from, tag, comm, &request), "MPI_Irecv");
  wait_for(request);
}

struct Branch {
  int parent;
  Group children;
};

Branch branch_of(Group group, int rank) {
  constexpr std::size_t fan_out = 8;
  const auto self = static_cast<std::size_t>(std::ranges::lower_bound(group, rank) - group.begin());
  const std::size_t first = std::min(self * fan_out + 1, group.size());
  return {self == 0 ? 0 : group[(self - 1) / fan_out],
          group.subspan(first, std::min(fan_out, group.size() - first))};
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

// Votes climb a tree and come down again. A group needs no communicator of its own for that, as MPI keeps
// each pair's messages in order.
Ballot Peers::tally(Group group, Ballot ballot) const {
  const Branch branch = branch_of(group, rank_);
  for (const int child : branch.children) {
    decltype(ballot.words_) heard{};
    receive(heard.data(), sizeof heard, child, vote_tag, comm_);
    for (std::size_t i = 0; i + 1 < heard.size(); ++i) ballot.words_[i] |= heard[i];
    ballot.words_.back() ^= heard.back();
  }
  if (rank_ != 0) send(ballot.words_.data(), sizeof ballot.words_, branch.parent, vote_tag, comm_);
  return ballot;
}

Ballot Peers::announce(Group group, Ballot ballot) const {
  const Branch branch = branch_of(group, rank_);
  if (rank_ != 0) receive(ballot.words_.data(), sizeof ballot.words_, branch.parent, vote_tag, comm_);
  for (const int child : branch.children)
    send(ballot.words_.data(), sizeof ballot.words_, child, vote_tag, comm_);
  return ballot;
}

std::vector<std::string> Peers::collect(Group group, const std::string& text) const {
  if (rank_ != 0) {
    send(text.data(), text.size(), 0, text_tag, comm_);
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
    receive(received.data(), received.size(), from, text_tag, comm_);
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
