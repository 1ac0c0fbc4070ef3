#include "backend/mpi/algorithms/control_variables.hpp"

#include <dlfcn.h>

#include <array>

#include "backend/mpi/library.hpp"

namespace dtest::mpi {
namespace {

void check_tool_call(int result, const char* call) {
  if (result != MPI_SUCCESS)
    throw LibraryError(std::string{call} + " failed with code " + std::to_string(result), result);
}

std::vector<std::pair<std::string, int>> choices_in(MPI_T_enum names) {
  std::vector<std::pair<std::string, int>> choices;
  int count = 0;
  int length = 0;
  if (names != MPI_T_ENUM_NULL)
    check_tool_call(MPI_T_enum_get_info(names, &count, nullptr, &length), "MPI_T_enum_get_info");
  for (int item = 0; item < count; ++item) {
    std::array<char, 256> name{};
    length = name.size();
    int value = 0;
    check_tool_call(MPI_T_enum_get_item(names, item, &value, name.data(), &length), "MPI_T_enum_get_item");
    choices.emplace_back(name.data(), value);
  }
  return choices;
}

/// Open MPI reads a component's priority for each new communicator, but before 5.0 its tool interface refuses
/// to write one. Writing the variable's own storage confines a component to the communicator under test,
/// which no setting of the launcher could: dtest's own communicators would get it too.
template <class T>
T* storage_of(const ControlVariable& variable, int index) {
  static const auto locate =
      reinterpret_cast<int (*)(int, void*, void*, void*)>(dlsym(RTLD_DEFAULT, "mca_base_var_get_value"));
  T* storage = nullptr;
  if (locate == nullptr || locate(index, &storage, nullptr, nullptr) != 0 || storage == nullptr)
    throw Error("this Open MPI does not let dtest set " + variable.name);
  return storage;
}

template <class T>
void bind_storage(ControlVariable& variable, int index) {
  T* const storage = storage_of<T>(variable, index);
  variable.value = static_cast<int>(*storage);
  variable.set = [storage](int value) { *storage = static_cast<T>(value); };
}

void bind_handle(ControlVariable& variable, int index) {
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  int count = 0;
  check_tool_call(MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count), "MPI_T_cvar_handle_alloc");
  check_tool_call(MPI_T_cvar_read(handle, &variable.value), "MPI_T_cvar_read");
  variable.set = [handle](int value) {
    check_tool_call(MPI_T_cvar_write(handle, &value), "MPI_T_cvar_write");
  };
}

}  // namespace

std::vector<ControlVariable> collective_variables() {
  // Open MPI takes this level for the whole library. The interface stays open, as closing it unloads
  // components.
  int level = 0;
  MPI_Query_thread(&level);
  check_tool_call(MPI_T_init_thread(level, &level), "MPI_T_init_thread");
  int count = 0;
  check_tool_call(MPI_T_cvar_get_num(&count), "MPI_T_cvar_get_num");
  std::vector<ControlVariable> variables;
  for (int index = 0; index < count; ++index) {
    std::array<char, 256> name{};
    std::array<char, 4096> description{};
    int name_length = name.size();
    int description_length = description.size();
    int unused = 0;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_T_enum names = MPI_T_ENUM_NULL;
    // It fails for the variables of a component that this job has left out.
    if (MPI_T_cvar_get_info(index, name.data(), &name_length, &unused, &type, &names, description.data(),
                            &description_length, &unused, &unused) != MPI_SUCCESS)
      continue;
    ControlVariable variable{name.data(), description.data()};
    const std::string& whole = variable.name;
    if (whole == "coll_ucc_cts" ||
        (whole.starts_with("coll_") && whole.ends_with("_dynamic_rules_filename"))) {
      if (const char* const text = *storage_of<const char*>(variable, index)) variable.text = text;
      variables.push_back(std::move(variable));
      continue;
    }
    if (type != MPI_INT && type != MPI_C_BOOL) continue;
    if (whole.starts_with("coll_")) {
      variable.choices = choices_in(names);
      type == MPI_INT ? bind_storage<int>(variable, index) : bind_storage<bool>(variable, index);
    } else if (whole.ends_with("_INTRA_ALGORITHM") || whole.ends_with("_COMPOSITION") ||
               whole.ends_with("_NUM_COLLS_THRESHOLD") || whole.ends_with("_COLLECTIVE_FALLBACK") ||
               whole.find("DEVICE_COLLECTIVE") != std::string::npos) {
      bind_handle(variable, index);
    }
    if (variable.set) variables.push_back(std::move(variable));
  }
  return variables;
}

}  // namespace dtest::mpi
