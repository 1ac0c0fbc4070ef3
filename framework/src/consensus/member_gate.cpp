#include "consensus/member_gate.hpp"

#include <algorithm>

#include "backend/mpi/library.hpp"

namespace dtest {
namespace {

class MpiAllgather final : public Allgather {
 public:
  explicit MpiAllgather(MPI_Comm members) : members_(members) {}
  MpiAllgather(const MpiAllgather&) = delete;
  MpiAllgather& operator=(const MpiAllgather&) = delete;
  ~MpiAllgather() override { abandon(); }

  void start(u64 own) override {
    abandon();
    int size = 0;
    MPI_Comm_size(members_, &size);
    numbers_.assign(static_cast<std::size_t>(size), own);
    check_mpi(PMPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, numbers_.data(), 1, MPI_UINT64_T, members_,
                              &request_),
              "MPI_Iallgather");
  }

  std::optional<std::vector<u64>> test() override {
    int done = 0;
    check_mpi(PMPI_Test(&request_, &done, MPI_STATUS_IGNORE), "MPI_Test");
    return done != 0 ? std::optional{numbers_} : std::nullopt;
  }

 private:
  /// MPI may write to an abandoned round's buffer until the process ends.
  void abandon() {
    static auto& kept = *new std::vector<std::vector<u64>>;
    if (request_ != MPI_REQUEST_NULL) kept.push_back(std::move(numbers_));
  }

  MPI_Comm members_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::vector<u64> numbers_;
};

}  // namespace

std::unique_ptr<Allgather> make_allgather(MPI_Comm members) {
  return std::make_unique<MpiAllgather>(members);
}

MemberGate::MemberGate(Allgather& members, u64 signature) : members_(members), signature_(signature) {
  members_.start(signature);
}

bool MemberGate::advance(bool gives_up) {
  constexpr u64 left = 0;
  constexpr u64 stayed = 1;
  if (state_ > State::confirming) return true;
  const auto all = members_.test();
  const auto is_majority = [&](u64 signature) {
    return 2 * std::ranges::count(*all, signature) > std::ssize(*all);
  };
  if (!all) {
    if (!gives_up || state_ == State::confirming) return false;
    members_.start(left);
    state_ = State::released;
  } else if (state_ == State::confirming) {
    state_ = std::ranges::count(*all, left) > 0 ? State::released : State::passed;
  } else if (std::ranges::count(*all, signature_) == std::ssize(*all)) {
    members_.start(stayed);
    state_ = State::confirming;
    return advance(false);
  } else {
    state_ = !is_majority(signature_) && std::ranges::any_of(*all, is_majority) ? State::outvoted
                                                                                : State::differed;
  }
  return true;
}

}  // namespace dtest
