#include "nccl/tuning_log.hpp"

#include <algorithm>

#include "nccl/connections.hpp"
#include "nccl/debug.hpp"
#include "nccl/environment.hpp"
#include "nccl/log.hpp"

namespace standin {
namespace {

/// In microseconds.
double latency_of(Path path) { return 10.0 * (1 + static_cast<int>(path.protocol)); }

/// In GB/s.
double bandwidth_of(Path path) { return 80.0 * (1 + static_cast<int>(path.protocol)); }

bool logs_tuning(const Communicator& comm) { return comm.rank == 0 && wants_info(subsystem::tuning); }

void print_call_line(const std::string& line) {
  log_tuning_line();
  print_info(settings().tuning_line.empty() ? line : settings().tuning_line);
}

/// `cell` gives the text for each path of the algorithms from `first` to before `last`.
template <class Cell>
void print_table_row(std::string_view title, std::size_t first, std::size_t last, Cell cell) {
  std::string line = fmt::format("{:>13} |", title);
  for (std::size_t algorithm = first; algorithm < last; ++algorithm) {
    for (const Protocol protocol : {Protocol::ll, Protocol::ll128, Protocol::simple})
      line += fmt::format("{:>15} |", cell(Path{static_cast<Algorithm>(algorithm), protocol}));
  }
  print_info(line);
}

void print_table_block(const Tuning& tuning, std::size_t first, std::size_t last) {
  std::string heading = "  Algorithm   |";
  for (std::size_t algorithm = first; algorithm < last; ++algorithm)
    heading += fmt::format(" {:14}   {:>14}   {:14} |", "", algorithm_names.at(algorithm), "");
  print_info(heading);
  // This row has nine columns even in a block of one algorithm.
  print_table_row("Protocol   ", 0, 3,
                  [](Path path) { return protocol_names.at(static_cast<std::size_t>(path.protocol)); });
  print_table_row("Max NThreads", first, last,
                  [](Path path) { return path.protocol == Protocol::ll128 ? 640 : 512; });
  for (std::size_t function = 0; function < function_names.size(); ++function) {
    print_table_row(function_names[function], first, last, [&](Path path) {
      const bool offered = tuning.lists(static_cast<Kind>(function), path);
      return fmt::format("{:8.1f}/{:6.1f}", latency_of(path), offered ? bandwidth_of(path) : 0.0);
    });
  }
}

}  // namespace

void log_tuning_table(const Communicator& comm) {
  if (comm.size == 1 || !logs_tuning(comm)) return;
  const std::size_t algorithms = algorithm_names.size() - (nccl_from(22300) ? 0 : 1);  // PAT is the last.
  for (std::size_t first = 0; first < algorithms; first += 3)
    print_table_block(comm.tuning, first, std::min(first + 3, algorithms));
}

void log_aggregate_path(const Communicator& comm, const Workload& workload, Path path) {
  if (nccl_from(23200) && workload.kind == Kind::all_reduce) {
    log_info(subsystem::tuning,
             "No algorithm/protocol nor symKernelId available for function AllReduce with datatype "
             "ncclFloat32 tuning mask 0x3ffffffffe00000.");
  }
  if (nccl_from(23100))
    log_info(subsystem::tuning, "Best tuning, algorithm, {}, protocol, {}", path.algorithm_label(),
             path.protocol_label());
  if (!nccl_from(22000) || nccl_from(22400) || !logs_tuning(comm)) return;
  const std::string function =
      nccl_from(22300) ? fmt::format("{}: ", function_names.at(static_cast<std::size_t>(workload.kind))) : "";
  const double time = latency_of(path) + static_cast<double>(workload.bytes) / (1000 * bandwidth_of(path));
  print_call_line(fmt::format("{}{} Bytes -> Algo {} proto {} time {:f}", function, workload.bytes,
                              static_cast<int>(path.algorithm), static_cast<int>(path.protocol), time));
}

void log_call_path(const Communicator& comm, const Operation& operation) {
  if (!operation.path || !nccl_from(22400) || !logs_tuning(comm)) return;
  const std::size_t bytes = operation.bytes(operation.count);
  const std::size_t last_channel = std::min<std::size_t>(bytes >> 15, channel_count - 1);
  print_call_line(fmt::format("{}: {} Bytes -> Algo {} proto {} channel{{Lo..Hi}}={{0..{}}}{}",
                              operation.function(), bytes, operation.path->algorithm_label(),
                              operation.path->protocol_label(), last_channel,
                              nccl_from(23100) ? " cgaClusterSize 4" : ""));
}

}  // namespace standin
