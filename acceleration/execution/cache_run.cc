#include "acceleration/execution/cache_run.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox {

std::vector<CacheUpdate> PlanCacheUpdates(const IoBindings& entry,
                                          const DelegatedInterpreter& interpreter) {
  std::vector<CacheUpdate> updates = FindCacheUpdates(interpreter.interpreter(), entry.entry());
  const std::vector<bool> needs_own_memory = interpreter.NodesThatNeedOwnMemory(entry.entry());
  for (CacheUpdate& update : updates) {
    update.can_be_in_place = entry.Lends(update.input, update.output) &&
                             std::none_of(update.path.begin(), update.path.end(),
                                          [&](int node) { return needs_own_memory[node]; });
  }
  return updates;
}

absl::Status RunWithPatches(IoBindings& entry, DelegatedInterpreter& interpreter,
                            absl::Span<const CachePatch> patches) {
  for (const CachePatch& patch : patches) entry.SetLeftAlone(patch.output, true);
  const absl::Status status = entry.Run(interpreter);
  for (const CachePatch& patch : patches) entry.SetLeftAlone(patch.output, false);
  GEARBOX_RETURN_IF_ERROR(status);
  for (const auto& [output, region] : patches) {
    const TfLiteTensor& own = interpreter.output(entry.entry(), output);
    TfLiteTensor& value = entry.output(output);
    if (own.data.raw == nullptr || own.bytes != value.bytes) {
      return Invalid("output ", output, " has ", own.bytes, " bytes, not ", value.bytes);
    }
    region->Copy(own.data.raw, value.data.raw);
  }
  return absl::OkStatus();
}

}  // namespace gearbox
