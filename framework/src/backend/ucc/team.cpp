// The bootstrap uses MPI's PMPI_ names, so that a layer which plants faults in MPI leaves it alone.
#include "team.hpp"

#include <fmt/format.h>

#include <thread>

namespace dtest::ucc_backend {
namespace {

void check_bootstrap(int code, const char* call) {
  if (code != MPI_SUCCESS) throw Error(fmt::format("{} failed with code {} in UCC's bootstrap", call, code));
}

ucc_status_t start_gathering(void* own, void* all, std::size_t bytes, void* comm, void** request) {
  auto* const started = new MPI_Request;
  *request = started;
  const auto count = static_cast<int>(bytes);
  return PMPI_Iallgather(own, count, MPI_BYTE, all, count, MPI_BYTE, *static_cast<MPI_Comm*>(comm),
                         started) == MPI_SUCCESS
             ? UCC_OK
             : UCC_ERR_NO_MESSAGE;
}

ucc_status_t test_gathering(void* request) {
  int done = 0;
  if (PMPI_Test(static_cast<MPI_Request*>(request), &done, MPI_STATUS_IGNORE) != MPI_SUCCESS)
    return UCC_ERR_NO_MESSAGE;
  if (done == 0) std::this_thread::yield();
  return done != 0 ? UCC_OK : UCC_INPROGRESS;
}

ucc_status_t end_gathering(void* request) {
  delete static_cast<MPI_Request*>(request);
  return UCC_OK;
}

Shape shape_of(MPI_Comm members) {
  Shape shape;
  MPI_Comm host = MPI_COMM_NULL;
  int neighbours = 0;
  PMPI_Comm_size(members, &shape.ranks);
  check_bootstrap(PMPI_Comm_split_type(members, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host),
                  "MPI_Comm_split_type");
  PMPI_Comm_size(host, &neighbours);
  PMPI_Comm_free(&host);
  check_bootstrap(PMPI_Allreduce(&neighbours, &shape.most_on_a_host, 1, MPI_INT, MPI_MAX, members),
                  "MPI_Allreduce");
  check_bootstrap(PMPI_Allreduce(&neighbours, &shape.fewest_on_a_host, 1, MPI_INT, MPI_MIN, members),
                  "MPI_Allreduce");
  return shape;
}

ucc_lib_h open_library(bool hierarchical) {
  ucc_lib_config_h config = nullptr;
  check_ucc(ucc_lib_config_read(nullptr, nullptr, &config), "ucc_lib_config_read");
  const std::unique_ptr<ucc_lib_config, void (*)(ucc_lib_config_h)> owner{config, ucc_lib_config_release};
  if (hierarchical) check_ucc(ucc_lib_config_modify(config, "CLS", "basic,hier"), "ucc_lib_config_modify");
  const ucc_lib_params_t parameters{.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                                    .thread_mode = UCC_THREAD_SINGLE};
  ucc_lib_h library = nullptr;
  check_ucc(ucc_init(&parameters, config, &library), "ucc_init");
  return library;
}

}  // namespace

ucc_status_t check_ucc(ucc_status_t status, const char* call) {
  if (status < 0) throw LibraryError(fmt::format("{} failed: {}", call, ucc_status_string(status)), status);
  return status;
}

Team::Team(MPI_Comm members, const std::string& algorithm, int version)
    : shape(shape_of(members)), library_(open_library(is_hierarchical(algorithm))) {
  check_bootstrap(PMPI_Comm_dup(members, &bootstrap_), "MPI_Comm_dup");
  PMPI_Comm_rank(bootstrap_, &rank);
  const ucc_oob_coll_t bootstrap{start_gathering,
                                 test_gathering,
                                 end_gathering,
                                 &bootstrap_,
                                 static_cast<std::uint32_t>(shape.ranks),
                                 static_cast<std::uint32_t>(rank)};

  ucc_context_config_h config = nullptr;
  check_ucc(ucc_context_config_read(library_, nullptr, &config), "ucc_context_config_read");
  const std::unique_ptr<ucc_context_config, void (*)(ucc_context_config_h)> owner{config,
                                                                                  ucc_context_config_release};
  if (!algorithm.empty()) {
    check_ucc(ucc_context_config_modify(config, is_hierarchical(algorithm) ? "cl/hier" : "tl/ucp", "TUNE",
                                        tuning_for(algorithm, version).c_str()),
              "ucc_context_config_modify");
  }
  const ucc_context_params_t of_context{.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = bootstrap};
  check_ucc(ucc_context_create(library_, &of_context, config, &context), "ucc_context_create");

  const ucc_team_params_t of_team{
      .mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_OOB,
      .ep = bootstrap.oob_ep,
      .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
      .oob = bootstrap};
  check_ucc(ucc_team_create_post(&context, 1, &of_team, &handle), "ucc_team_create_post");
  while (check_ucc(ucc_team_create_test(handle), "ucc_team_create_test") == UCC_INPROGRESS) {
    ucc_context_progress(context);
    std::this_thread::yield();
  }
}

void Team::close() {
  while (check_ucc(ucc_team_destroy(handle), "ucc_team_destroy") == UCC_INPROGRESS)
    ucc_context_progress(context);
  check_ucc(ucc_context_destroy(context), "ucc_context_destroy");
  check_ucc(ucc_finalize(library_), "ucc_finalize");
  PMPI_Comm_free(&bootstrap_);
}

}  // namespace dtest::ucc_backend
