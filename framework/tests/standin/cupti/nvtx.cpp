// A tool for NVTX_INJECTION64_PATH, which writes the ranges to STANDIN_LOG.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <fstream>

#include "common/settings.hpp"

namespace {

int depth = 0;

void note(const std::string& line) { std::ofstream{standin::settings().log, std::ios::app} << line + "\n"; }

int push(const char* name) {
  note(std::string{"push "} + name);
  return depth++;
}

int pop() {
  note("pop");
  return --depth;
}

}  // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}
