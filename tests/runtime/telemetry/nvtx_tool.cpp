// A tool that NVTX loads as it would load Nsight's. It keeps each range that ends.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <mutex>
#include <string>
#include <vector>

namespace {

std::mutex mutex;
std::string domain;
std::string ended;
thread_local std::vector<std::string> open_ranges;

nvtxDomainHandle_t create_domain(const char* name) {
  domain = name;
  return reinterpret_cast<nvtxDomainHandle_t>(&domain);
}

int push(nvtxDomainHandle_t in, const nvtxEventAttributes_t* range) {
  open_ranges.push_back(*reinterpret_cast<std::string*>(in) + ": " + range->message.ascii);
  return 0;
}

int pop(nvtxDomainHandle_t) {
  const std::scoped_lock lock{mutex};
  ended += open_ranges.at(0) + "\n";
  open_ranges.pop_back();
  return 0;
}

}  // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS))
      ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create_domain);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}

/// A line for each. No range may be ending meanwhile.
extern "C" const char* ended_ranges() {
  return ended.c_str();
}
