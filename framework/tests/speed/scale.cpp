// Rank 0's work when 4,096 simulated ranks fail at once, through the real coordinator, judges and reporters.
// Each scene runs in a process of its own, under a soft limit of 1,024 open files.
//
// scale          prints the time and memory of each scene
// scale --check  prints nothing but what is wrong. Both check the verdicts, the folding and the sizes.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "scenes.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace dtest::speed {
namespace {

constexpr double most_seconds = 5;
constexpr double most_mebibytes = 256;

void check_output(const fs::path& folder) {
  std::size_t lines = 0;
  std::size_t bytes = 0;
  const std::string console = read_file(folder / "console");
  for (const std::string_view line : split(console, '\n')) {
    if (line.starts_with("::error")) continue;
    ++lines;
    bytes += line.size();
    require(line.size() <= 2500, fmt::format("no line of {} bytes: {}...", line.size(), line.substr(0, 80)));
  }
  require(console.find("FAILED  scale/fails") != std::string::npos, "the failure on the console");
  require(lines <= 300 && bytes <= 65536,
          fmt::format("a folded console, not {} lines of {} bytes", lines, bytes));
  // Each rank takes 160 bytes in the JSON files, and 5 more for each failure that it has seen.
  for (const auto& [name, most] : {std::pair{"results.json", 2U << 20},
                                   {"journal.jsonl", 2U << 20},
                                   {"junit.xml", 256U << 10},
                                   {"summary.md", 64U << 10},
                                   {"console", 256U << 10}}) {
    const auto size = fs::file_size(folder / name);
    require(size > 0 && size <= most, fmt::format("at most {} bytes in {}, not {}", most, name, size));
  }
}

[[noreturn]] void play_in_child(const Scene& scene, const fs::path& folder, double& seconds) {
  try {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::min(open_files, limit.rlim_max);
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "a lower soft limit");
    require(dup2(creat((folder / "console").c_str(), 0600), STDOUT_FILENO) >= 0, "a file for the console");
    setenv("GITHUB_WORKSPACE", folder.c_str(), 1);
    setenv("GITHUB_STEP_SUMMARY", (folder / "summary.md").c_str(), 1);
    Root root{folder, seconds};
    scene.play(root);
    _exit(0);
  } catch (const std::exception& error) {
    fmt::print(stderr, "scale: {}: {}\n", scene.name, error.what());
    _exit(1);
  }
}

/// Keeps the folder of a scene that fails.
bool run(const Scene& scene, bool print) {
  std::string folder = fs::temp_directory_path() / "dtest-scale-XXXXXX";
  void* shared = mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  try {
    require(mkdtemp(folder.data()) != nullptr && shared != MAP_FAILED, "a folder and shared memory");
    double& seconds = *static_cast<double*>(shared);
    const pid_t child = fork();
    if (child == 0) play_in_child(scene, folder, seconds);
    int status = 0;
    rusage usage{};
    require(child > 0 && wait4(child, &status, 0, &usage) == child && status == 0, "the scene to pass");
    const double mebibytes = static_cast<double>(usage.ru_maxrss) / 1024;
    if (print) {
      print_figure(fmt::format("4096 ranks, {} (s on rank 0, against the limit)", scene.name), seconds,
                   most_seconds, "<=1");
      print_figure(fmt::format("4096 ranks, {} (MiB on rank 0, against the limit)", scene.name), mebibytes,
                   most_mebibytes, "<=1");
    }
    require(print || mebibytes <= most_mebibytes, fmt::format("at most 256 MiB, not {:.0f}", mebibytes));
    check_output(folder);
    fs::remove_all(folder);
    return true;
  } catch (const std::exception& error) {
    fmt::print(stderr, "scale: {}: {}; see {}\n", scene.name, error.what(), folder);
    return false;
  }
}

}  // namespace
}  // namespace dtest::speed

int main(int argc, char** argv) try {
  using namespace dtest::speed;
  const bool check = argc == 2 && std::string_view{argv[1]} == "--check";
  if (argc > 1 && !check) throw dtest::Error("usage: scale [--check]");
  bool passed = true;
  for (const Scene& scene : all_scenes()) passed &= run(scene, !check);
  return passed ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "scale: %s\n", error.what());
  return 2;
}
