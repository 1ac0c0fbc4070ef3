// Tests in which rank FAULT_RANK commits FAULT, at FAULT_AT: body, constructor or destructor, or the MPI
// function of that name.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "faults.hpp"

using faults::setting;

namespace {

int rank_in_world() {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

bool is_guilty() {
  return setting("FAULT_RANK") == std::to_string(rank_in_world()) || setting("FAULT_RANK") == "all";
}

void pass(dtest::World& world, const std::string& place) {
  faults::take_part(world, setting("FAULT_AT") == place ? setting("FAULT") : "", is_guilty());
}

/// Whether the MPI function is to return an error.
bool sabotage(const char* function) {
  if (setting("FAULT_AT") != function || !is_guilty()) return false;
  faults::strike(setting("FAULT"));
  return setting("FAULT") == "error";
}

/// Strikes outside main, where only the launcher knows the rank.
const struct OutsideMain {
  static void pass(const char* place) {
    const std::string rank = setting("OMPI_COMM_WORLD_RANK") + setting("PMI_RANK");
    if (setting("FAULT_AT") == place && setting("FAULT_RANK") == rank) faults::strike(setting("FAULT"));
  }
  OutsideMain() { pass("load"); }
  ~OutsideMain() { pass("exit"); }  // NOLINT(bugprone-exception-escape): a fault may be a throw
} outside_main;

bool in_faulty_case = false;

/// Its destructor is noexcept, as nearly all are, and waits for the other ranks.
class Fixture {
 public:
  explicit Fixture(dtest::World& world) : world_(world) { pass(world_, "constructor"); }
  Fixture(const Fixture&) = delete;
  Fixture& operator=(const Fixture&) = delete;
  ~Fixture() {  // NOLINT(bugprone-exception-escape): that is what is tested
    pass(world_, "destructor");
    world_.barrier();
  }

 private:
  dtest::World& world_;
};

}  // namespace

extern "C" {
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) {
  return sabotage("MPI_Comm_dup") ? MPI_ERR_INTERN : PMPI_Comm_dup(comm, copy);
}
int MPI_Comm_free(MPI_Comm* comm) {
  return sabotage("MPI_Comm_free") ? MPI_ERR_INTERN : PMPI_Comm_free(comm);
}
// With FIREWALL set, rank 1 can connect to nothing once MPI is up.
int connect(int socket, const sockaddr* address, socklen_t size) {
  int started = 0;
  PMPI_Initialized(&started);
  if (started == 0 || setting("FIREWALL").empty() || rank_in_world() != 1) {
    return static_cast<int>(syscall(SYS_connect, socket, address, size));
  }
  errno = EHOSTUNREACH;
  return -1;
}
int MPI_Finalize() { return sabotage("MPI_Finalize") ? MPI_ERR_INTERN : PMPI_Finalize(); }
int MPI_Iallreduce(const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                   MPI_Request* request) {
  if (in_faulty_case && sabotage("MPI_Iallreduce")) return MPI_ERR_INTERN;
  return PMPI_Iallreduce(send, receive, count, type, op, comm, request);
}
}

TEST_SUITE("table") {
  DTEST_CASE("before") { faults::take_part(world, "", false); }

  DTEST_CASE("faulty") {
    in_faulty_case = true;
    INFO("a context that an escape leaves behind");
    const Fixture fixture{world};
    pass(world, "body");
  }

  DTEST_CASE("after") {
    in_faulty_case = false;
    faults::take_part(world, "", false);
    faults::take_part(world, "own_", false);
  }
}

TEST_SUITE("subcases") {
  DTEST_CASE("require in the first") {
    SUBCASE("one") { REQUIRE(world.rank() != 2); }
    SUBCASE("two") { world.barrier(); }
  }

  DTEST_CASE("different ones") {
    if (world.rank() == 1) {
      SUBCASE("left") { world.barrier(); }
    } else {
      SUBCASE("right") { world.barrier(); }
    }
  }

  DTEST_CASE("different ones without a call") {
    if (world.rank() == 3) SUBCASE("extra") {
        CHECK(world.size() > 3);
      }
  }

  DTEST_CASE("a swallowed release") {
    if (world.rank() == 0) throw std::runtime_error("planted");
    CHECK_NOTHROW(world.barrier());
    CHECK(world.size() < 0);
    world.barrier();
    sleep(1000);
  }

  DTEST_CASE("an unreceived message") {
    int value = 1;
    if (world.rank() == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, world.mpi());
    REQUIRE(world.rank() != 1);
  }

  DTEST_CASE("a message that a passing test leaves") {
    int value = 1;
    if (world.rank() == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, world.mpi());
  }

  DTEST_CASE("all of them run") {
    static std::string trail;
    int stale = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world.mpi(), &stale, MPI_STATUS_IGNORE);
    CHECK(stale == 0);
    SUBCASE("a") {
      SUBCASE("1") { trail += "1"; }
      SUBCASE("2") { trail += "2"; }
    }
    SUBCASE("b") { CHECK(trail == "12"); }
    world.barrier();
  }
}

TEST_SUITE("ungated") {
  DTEST_CASE("between two queued calls") {
    const auto data = world.upload(std::vector{1});
    world.queue([&] {
      world.all_reduce(data, dtest::Op::max);
      if (is_guilty()) faults::strike(setting("FAULT"));
      world.all_reduce(data, dtest::Op::max);
    });
  }

  DTEST_CASE("before a send") {
    const auto data = world.upload(std::vector{1});
    if (is_guilty()) faults::strike(setting("FAULT"));
    world.recv(data, std::stoi(setting("FAULT_RANK")));
  }

  DTEST_CASE("after") { faults::take_part(world, "", false); }
}

TEST_SUITE("slow") {
  DTEST_SWEEP("healthy", dtest::axis("step", {1, 2, 3}) * dtest::group_sizes(1, scope.ranks)) {
    if (world.rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(700));
    faults::take_part(world, "", false);
  }

  DTEST_CASE("with a deadline of its own", dtest::timeout(60)) {
    std::this_thread::sleep_for(std::chrono::seconds(std::strtol(setting("SLEEP").c_str(), nullptr, 10)));
  }
}

TEST_SUITE("endless") {
  DTEST_CASE("first") { world.barrier(); }

  DTEST_CASE("calls", dtest::timeout(std::strtod(setting("OWN_TIMEOUT").c_str(), nullptr))) {
    CHECK(world.rank() != 1);
    world.barrier();
    if (world.rank() == 0) std::printf("looping\n"), std::fflush(stdout);
    while (setting("GO_ON").empty()) world.barrier();
  }

  DTEST_CASE("last") { world.barrier(); }
}

namespace {

/// CHAOS holds "fault rank round microseconds" for each case. With microseconds, a thread strikes after so
/// many, wherever the rank is by then.
std::vector<std::string> schedule() {
  std::istringstream text{setting("CHAOS")};
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

std::vector<std::size_t> steps() {
  std::vector<std::size_t> numbers(schedule().size());
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = i;
  return numbers;
}

}  // namespace

TEST_SUITE("chaos") {
  DTEST_SWEEP("case", dtest::axis("step", steps())) {
    std::string fault;
    int rank = 0;
    int due = 0;
    int microseconds = 0;
    std::istringstream{schedule().at(std::get<0>(point))} >> fault >> rank >> due >> microseconds;
    world.barrier();
    if (microseconds > 0 && rank == world.rank()) {
      std::thread{[=] { usleep(static_cast<useconds_t>(microseconds)), faults::strike(fault); }}.detach();
    }
    // A barrier between rounds, or a skipped call would pair with the next round's.
    for (int round = 0; round < 8 || microseconds > 0; ++round, world.barrier()) {
      faults::take_part(world, round == due && microseconds == 0 ? fault : "", rank == world.rank());
    }
  }
}
