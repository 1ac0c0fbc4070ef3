// The MPI calls and the gates of the all-reduce cases whose ids are in a file, and nothing else: no data, no
// check, no test runner and no report.
#include <fstream>
#include <map>

#include "backend/registry.hpp"
#include "consensus/peers.hpp"
#include "core/case_key.hpp"
#include "core/spelling.hpp"
#include "platform/registry.hpp"
#include "util/poll.hpp"

namespace {

using namespace dtest;

void replay(std::istream& ids) {
  constexpr std::size_t repeated_up_to = 4097;  // as in the suite
  const Peers peers;
  const auto runtime = make_host_runtime();
  runtime->bind(0, peers.size());
  const auto backend = mpi_entry().make(*runtime, {});
  std::map<std::pair<std::size_t, std::string>, std::unique_ptr<Communicator>> communicators;
  std::vector<std::byte> input(std::size_t{65} << 20);
  std::vector<std::byte> output(input.size());

  for (std::string id; std::getline(ids, id);) {
    const Group group = peers.everyone().first(CaseKey{id}.ranks());
    if (peers.rank() >= std::ssize(group)) continue;
    const std::string mode{CaseKey{id}.text("mode")};
    auto& communicator = communicators[{group.size(), mode}];
    if (!communicator) {
      communicator = backend->connect(
          peers.make_comm(group), {.mode = mode, .options = {.blocking = !mode.starts_with("nonblocking")}});
    }
    const AllReduce call{CaseKey{id}.dtype(), CaseKey{id}.op(), CaseKey{id}.count()};
    const bool in_place = CaseKey{id}.layout().in_place;
    const View sent{input.data(), call.count, call.dtype};
    const Operation operation{call, sent, in_place ? sent : View{output.data(), call.count, call.dtype},
                              in_place};
    for (int calls = id.find("/exact/") != std::string::npos && call.count <= repeated_up_to ? 2 : 1;
         calls > 0; --calls) {
      peers.barrier(group);
      communicator->start(operation);
      poll_busily([&] { return communicator->test(); });
    }
    peers.barrier(group);
  }
  peers.barrier(peers.everyone());
}

}  // namespace

int main(int argc, char** argv) {
  std::ifstream ids{argc == 2 ? argv[1] : ""};
  if (!ids) return 2;
  MPI_Init(nullptr, nullptr);
  replay(ids);
  MPI_Finalize();
}
