// MPI on host memory.
#include <climits>
#include <list>

#include <fmt/format.h>

#include "backend/mpi/algorithms/forcing.hpp"
#include "backend/mpi/library.hpp"
#include "backend/mpi/lifetime.hpp"
#include "backend/mpi/transfer.hpp"
#include "backend/mpi/windows.hpp"
#include "backend/variables.hpp"
#include "core/calls.hpp"

namespace dtest {
namespace {

struct Pending {
  Pending(Operation own, mpi::Seat seat, mpi::Typing typing, bool blocking)
      : operation(std::move(own)), transfer(operation, seat, typing, blocking) {}

  Operation operation;
  mpi::Transfer transfer;
};

struct Shared {
  Platform& platform;
  mpi::Types types;
  std::list<Pending> abandoned;  ///< MPI may still read them.
  std::vector<mpi::ControlVariable> variables;
  mpi::Algorithms algorithms;
};

/// `make(&comm)` gives the communicator, whose ranks are those of `members`.
template <class Make>
std::unique_ptr<Communicator> make_mpi_communicator(MPI_Comm members, const CommSetup& setup, Shared& shared,
                                                    Make make);

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(MPI_Comm comm, const CommSetup& setup, Shared& shared, mpi::Forcing forcing)
      : comm_(comm),
        forcing_(std::move(forcing)),
        blocking_(*setup.options.blocking),
        c_types_(setup.mode.ends_with("ctypes")),
        shared_(shared) {
    check_mpi(MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check_mpi(MPI_Comm_rank(comm_, &rank_), "MPI_Comm_rank");
    check_mpi(MPI_Comm_size(comm_, &size_), "MPI_Comm_size");
    windows_.emplace(comm_, rank_, size_);
    if (setup.options.name)
      check_mpi(MPI_Comm_set_name(comm_, setup.options.name->c_str()), "MPI_Comm_set_name");
  }
  ~MpiCommunicator() override {
    if (pending_.empty()) retire_comm(comm_);  // Freeing one with an abandoned call crashes Open MPI.
    shared_.abandoned.splice(shared_.abandoned.end(), pending_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  [[nodiscard]] std::optional<std::string> why_unable(const Call& call, bool in_place,
                                                      const Blocks& /*shares*/) const override {
    return forcing_.why_unable(call, in_place);
  }

  void start(const Operation& operation) override {
    if (is_one_sided(operation.call.collective)) return windows_->start(operation);
    const mpi::Typing typing = shared_.types.of(operation.call.dtype, operation.call.op, c_types_);
    const mpi::Seat seat{comm_, rank_, size_};
    const mpi::ScopedSettings forced{forcing_.for_call(operation.call.collective)};
    if (!blocking_ || is_pairwise(operation.call.collective))
      return pending_.emplace_back(operation, seat, typing, blocking_).transfer.start(shared_.platform);
    // It is over when it returns, and a benchmark would time the list.
    mpi::Transfer transfer{operation, seat, typing, true};
    transfer.start(shared_.platform);
    static_cast<void>(transfer.test());
  }

  [[nodiscard]] bool test() override {
    while (!pending_.empty() && pending_.front().transfer.test()) pending_.pop_front();
    return windows_->test() && pending_.empty();
  }

  [[nodiscard]] void* register_memory(View buffer, MemoryKind /*kind*/) override {
    return windows_->add(buffer);
  }
  void deregister_memory(void* handle) override { windows_->remove(handle); }

  [[nodiscard]] std::unique_ptr<Communicator> split(int colour, int key, MPI_Comm members,
                                                    const CommSetup& setup) override {
    return make_mpi_communicator(members, setup, shared_, [&](MPI_Comm* made) {
      check_mpi(MPI_Comm_split(comm_, colour < 0 ? MPI_UNDEFINED : colour, key, made), "MPI_Comm_split");
    });
  }

  [[nodiscard]] std::unique_ptr<Communicator> shrink(const std::vector<int>& excluded, MPI_Comm members,
                                                     const CommSetup& setup) override {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group rest = MPI_GROUP_NULL;
    MPI_Comm_group(comm_, &all);
    check_mpi(MPI_Group_excl(all, static_cast<int>(excluded.size()), excluded.data(), &rest),
              "MPI_Group_excl");
    return make_mpi_communicator(members, setup, shared_, [&](MPI_Comm* made) {
      const int result = MPI_Comm_create_group(comm_, rest, 1, made);
      MPI_Group_free(&rest);
      MPI_Group_free(&all);
      check_mpi(result, "MPI_Comm_create_group");
    });
  }

  void close() override {
    windows_->close();
    check_mpi(MPI_Comm_free(&comm_), "MPI_Comm_free");
  }

 private:
  MPI_Comm comm_;
  mpi::Forcing forcing_;
  bool blocking_;
  bool c_types_;
  Shared& shared_;
  int rank_ = 0;
  int size_ = 0;
  std::list<Pending> pending_;
  std::optional<mpi::Windows> windows_;
};

template <class Make>
std::unique_ptr<Communicator> make_mpi_communicator(MPI_Comm members, const CommSetup& setup, Shared& shared,
                                                    Make make) {
  const mpi::Forcing forcing{shared.algorithms, setup, members};
  const mpi::ScopedSettings forced{forcing.at_creation()};
  MPI_Comm made = MPI_COMM_NULL;
  make(&made);
  return made == MPI_COMM_NULL ? nullptr : std::make_unique<MpiCommunicator>(made, setup, shared, forcing);
}

class MpiBackend final : public Backend {
 public:
  MpiBackend(Platform& platform, const BackendSetup& setup)
      : shared_(std::make_unique<Shared>(Shared{platform})) {
    if (!setup.names_algorithms) return;
    shared_->variables = mpi::collective_variables();
    shared_->algorithms = is_open_mpi_ ? mpi::open_mpi_algorithms(shared_->variables)
                                       : mpi::mpich_algorithms(shared_->variables);
  }
  // MPI_Finalize comes later, and may still make progress on an abandoned call.
  ~MpiBackend() override {
    if (!shared_->abandoned.empty()) static_cast<void>(shared_.release());
  }

  [[nodiscard]] Library library() const override { return mpi_library(); }

  [[nodiscard]] std::vector<KnownDefect> known_defects() const override { return mpi_defects(library()); }

  /// The two forms run different code in the library, and so do the two names of each integer type.
  [[nodiscard]] std::vector<std::string> modes() const override {
    return {"blocking", "nonblocking", "blocking-ctypes", "nonblocking-ctypes"};
  }

  [[nodiscard]] std::vector<std::string> algorithms() const override {
    std::vector<std::string> names;
    for (const auto& entry : shared_->algorithms) names.push_back(entry.first);
    return names;
  }
  [[nodiscard]] bool has_algorithms_for(Collective collective) const override {
    return !is_pairwise(collective);
  }
  [[nodiscard]] bool has_nonblocking_algorithms() const override { return true; }

  [[nodiscard]] std::vector<PinnedChoice> pinned_choices() const override {
    std::vector<PinnedChoice> pinned;
    for (const auto& [name, value] : algorithm_settings()) {
      const bool chooses = is_open_mpi_ ? name.starts_with("OMPI_MCA_coll_") && name.ends_with("_algorithm")
                                        : name.ends_with("_ALGORITHM") || name.ends_with("_COMPOSITION") ||
                                              (name.ends_with("DEVICE_COLLECTIVES") && value != "percoll");
      if (chooses) pinned.push_back({"algo", fmt::format("{}={}", name, value)});
    }
    for (const char* component : {"tuned", "han"}) {
      if (const mpi::ControlVariable* file = mpi::rules_file_of(shared_->variables, component))
        pinned.push_back({"algo", "the rules in " + file->name});
    }
    return pinned;
  }

  [[nodiscard]] std::map<std::string, std::string> variables_for(Collective collective,
                                                                 const CommSetup& setup) const override {
    std::map<std::string, std::string> variables;
    if (const mpi::Route* route = route_of(collective, setup)) {
      for (const mpi::Setting& setting : route->settings)
        variables[(is_open_mpi_ ? "OMPI_MCA_" : "") + setting.variable->name] = setting.text;
    }
    return variables;
  }

  [[nodiscard]] bool heeds(std::string_view option) const override {
    return option == "name" || option == "blocking";
  }

  [[nodiscard]] std::optional<std::string> why_unsupported(const Call& call, int ranks,
                                                           const CommSetup& setup) const override {
    if (!setup.algorithm.empty() && !is_pairwise(call.collective) &&
        route_of(call.collective, setup) == nullptr)
      return fmt::format("{} is not for a {}blocking {}", setup.algorithm,
                         *setup.options.blocking ? "" : "non-", name(call.collective));
    const int blocks = is_uneven(call.collective) ? ranks : 1;
    if (call.count > static_cast<std::size_t>(INT_MAX / blocks))
      return "MPI takes fewer than 2^31 elements in a count or offset";
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> why_lacking(Feature feature) const override {
    if (feature == Feature::registration) return "MPI does not register buffers for collectives";
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> why_without(Extension extension) const override {
    return extension == Extension::one_sided || extension >= Extension::in_place_all_to_all
               ? std::nullopt
               : Backend::why_without(extension);
  }

  [[nodiscard]] std::unique_ptr<Communicator> connect(MPI_Comm members, const CommSetup& setup) override {
    return make_mpi_communicator(members, setup, *shared_, [&](MPI_Comm* made) {
      check_mpi(MPI_Comm_dup(members, made), "MPI_Comm_dup");
    });
  }

 private:
  [[nodiscard]] const mpi::Route* route_of(Collective collective, const CommSetup& setup) const {
    if (setup.algorithm.empty()) return nullptr;
    const mpi::Routes& routes = shared_->algorithms.at(setup.algorithm);
    const auto found = routes.find({collective, *setup.options.blocking});
    return found == routes.end() ? nullptr : &found->second;
  }

  bool is_open_mpi_ = mpi_library().name == "Open MPI";
  std::unique_ptr<Shared> shared_;
};

}  // namespace

BackendEntry mpi_entry() {
  return {"mpi", "host", [](Platform& platform, const BackendSetup& setup) {
            return std::make_unique<MpiBackend>(platform, setup);
          }};
}

}  // namespace dtest
