#include "group.hpp"

#include <memory>

namespace relay_mpi {
namespace {

int delete_group(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*extra*/) {
  const std::unique_ptr<Group> group{static_cast<Group*>(value)};
  int finalized = 0;
  PMPI_Finalized(&finalized);
  return finalized != 0 ? MPI_SUCCESS : PMPI_Comm_free(&group->comm);
}

int create_key() {
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_group, &key, nullptr));
  return key;
}

}  // namespace

Bytes Group::stage(std::size_t number, std::size_t bytes) {
  std::vector<std::byte>& buffer = stages[number % stages.size()];
  if (buffer.size() < bytes) buffer.resize(bytes);
  return {buffer.data(), bytes};
}

Group& group_of(MPI_Comm comm) {
  static const int key = create_key();
  void* value = nullptr;
  int found = 0;
  check(PMPI_Comm_get_attr(comm, key, &value, &found));
  if (found != 0) return *static_cast<Group*>(value);

  auto group = std::make_unique<Group>();
  check(PMPI_Comm_dup(comm, &group->comm));
  check(PMPI_Comm_set_errhandler(group->comm, MPI_ERRORS_RETURN));
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &size);
  group->rank = static_cast<Rank>(rank);
  group->size = static_cast<Rank>(size);
  for (int member = 0; member < size; ++member) group->world_ranks.push_back(world_rank_of(comm, member));
  check(PMPI_Comm_set_attr(comm, key, group.get()));
  return *group.release();
}

int world_rank_of(MPI_Comm comm, int rank) {
  MPI_Group members = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  PMPI_Comm_group(comm, &members);
  PMPI_Comm_group(MPI_COMM_WORLD, &world);
  int translated = MPI_UNDEFINED;
  PMPI_Group_translate_ranks(members, 1, &rank, world, &translated);
  PMPI_Group_free(&members);
  PMPI_Group_free(&world);
  return translated;
}

std::size_t contiguous_width(MPI_Datatype type) {
  if (type == MPI_DATATYPE_NULL) return 0;
  int size = 0;
  MPI_Aint start = 0;
  MPI_Aint extent = 0;
  PMPI_Type_size(type, &size);
  PMPI_Type_get_extent(type, &start, &extent);
  if (extent != size) return 0;
  PMPI_Type_get_true_extent(type, &start, &extent);
  return start == 0 && extent == size ? static_cast<std::size_t>(size) : 0;
}

bool is_intracommunicator(MPI_Comm comm) {
  int inter = 1;
  if (comm != MPI_COMM_NULL) PMPI_Comm_test_inter(comm, &inter);
  return inter == 0;
}

}  // namespace relay_mpi
