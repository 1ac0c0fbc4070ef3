// Each case is one attempt at the whole search, and takes it up where the one before it hung or crashed.
#include "commands/locate/job.hpp"

#include <atomic>
#include <numeric>

#include <fmt/format.h>

#include "commands/locate/attempt.hpp"
#include "commands/locate/exchange.hpp"
#include "commands/locate/presenter.hpp"
#include "util/errors.hpp"
#include "util/hash.hpp"
#include "world/team.hpp"

namespace dtest::locate {
namespace {

using detail::Team;

// Large enough for bandwidth to outweigh latency.
constexpr std::size_t timed_on_host = std::size_t{1} << 20;
constexpr std::size_t timed_on_device = std::size_t{16} << 20;
// By NCCL's tuning for two hosts of 8 H100, a ring takes the protocol Simple from 73 MB.
constexpr std::size_t large_on_host = std::size_t{8} << 20;
constexpr std::size_t large_on_device = std::size_t{80} << 20;

class Locate final : public JobCommand {
 public:
  explicit Locate(Settings settings) : settings_(std::move(settings)) {}

  std::vector<Test> tests(const Scope& scope) override {
    if (settings_.needs_gpus && !scope.on_gpus) {
      throw UsageError(
          "locate found no NVIDIA GPU, and a search on the CPU would clear none.\n"
          "`dtest doctor --backend nccl` says why there is none. To search MPI's own links, pass --backend "
          "mpi.");
    }
    if (scope.ranks < 2)
      throw UsageError("locate needs at least 2 ranks to exchange anything, and 3 to tell them apart");
    std::vector<int> attempts(static_cast<std::size_t>(settings_.attempts));
    std::iota(attempts.begin(), attempts.end(), 1);
    return {{.suite = "locate",
             .name = "search",
             .connects_itself = true,
             .sweep = [attempts](const Scope&) { return axis("attempt", attempts).products; },
             .body = [this](World& world, const detail::Value*) { search(world); }}};
  }

  void check(const std::vector<Case>& /*plan*/, const Runtime& runtime) override {
    if (settings_.timed_bytes == 0)
      settings_.timed_bytes = runtime.has_streams() ? timed_on_device : timed_on_host;
    if (settings_.large_bytes == 0)
      settings_.large_bytes = runtime.has_streams() ? large_on_device : large_on_host;
    if (2 * settings_.timed_bytes > runtime.available_memory()) {
      throw UsageError(fmt::format("two messages of {} bytes do not fit into a rank's memory; lower --size",
                                   settings_.timed_bytes));
    }
  }

  void describe(RunInfo& info) const override {
    // Readings belong to the parts that had these ranks, so --resume must find them in the same places.
    u64 placement = 0;
    for (const RankInfo& rank : info.ranks) placement = hash_text(rank.uuid, hash_text(rank.host, placement));
    info.settings = {{"all_pairs", settings_.strategy.all_pairs ? "true" : "false"},
                     {"slow_factor", fmt::to_string(settings_.strategy.slow_factor)},
                     {"size", fmt::to_string(settings_.timed_bytes)},
                     {"large_size", fmt::to_string(settings_.large_bytes)},
                     {"placement", fmt::format("{:016x}", placement)}};
    info.rerun += settings_.rerun;
  }

  std::shared_ptr<Presenter> presenter(bool color) override {
    return make_presenter(color, settings_.is_launched, search_state_);
  }

  void opened(RunLog& log) override {
    search_state_.emplace(log, settings_.strategy, settings_.timed_bytes);
    is_open_ = true;
  }
  void conclude(RunLog& /*log*/) override { search_state_->conclude(); }
  void cut_short(RunLog& /*log*/, PostMortem& conclusion) override {
    if (is_open_) search_state_->cut_short(conclusion);
  }

 private:
  void search(World& world) {
    if (is_over_) world.skip("the search needed no further attempt");
    const Team& team = Team::of(world);
    team.skip_if_unsupported(SendRecv{Dtype::float32, settings_.timed_bytes / sizeof(float), 1}, false, true);
    for (const Op op : large_ops) team.skip_if_unsupported(AllReduce{Dtype::float32, op, 1}, false, true);
    attempt(world, settings_, search_state_ ? &*search_state_ : nullptr);
    is_over_ = true;
  }

  Settings settings_;
  std::optional<SearchState> search_state_;
  std::atomic<bool> is_open_ = false;
  bool is_over_ = false;
};

}  // namespace

std::shared_ptr<JobCommand> make_job(Settings settings) {
  return std::make_shared<Locate>(std::move(settings));
}

}  // namespace dtest::locate
