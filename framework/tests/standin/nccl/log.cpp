#include "nccl/log.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstring>

namespace standin {

void log_creation(const Communicator& comm) {
  const std::string& path = settings().log;
  if (path.empty()) return;
  std::string line =
      fmt::format("communicator rank={} ranks={}{}", comm.rank, comm.size, comm.options.description);
  if (const auto& text = comm.restrictions.algorithms.text) line += " algo=" + *text;
  if (const auto& text = comm.restrictions.protocols.text) line += " proto=" + *text;
  line += '\n';
  // One write, so that the ranks' lines do not mix.
  const Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file || write(file.get(), line.data(), line.size()) != std::ssize(line)) {
    complain("cannot append to STANDIN_LOG={}: {}", path, std::strerror(errno));
  }
}

}  // namespace standin
