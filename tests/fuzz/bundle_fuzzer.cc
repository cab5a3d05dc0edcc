// Reads the input as a bundle: every file, every model, and each model's metadata and labels. Any
// error is fine; a crash, a leak, a hang or a sanitiser's report is not.

#include <cstdint>
#include <cstdlib>
#include <string>

#include "runtime/bundle/bundle.h"
#include "tools/metadata.h"

namespace gearbox {
namespace {

void ReadModel(const Bundle& bundle, const std::string& name) {
  const auto model = bundle.OpenModel(name);
  if (!model.ok()) return;
  const auto metadata = tools::ReadMetadata(**model);
  if (!metadata.ok() || !*metadata) return;
  for (const auto& [place, tensor] : (*metadata)->tensors) {
    tools::EmbeddedLabels(**model, tensor.labels_file).IgnoreError();
  }
}

void ReadAll(std::string_view data) {
  const absl::StatusOr<Bundle> bundle = Bundle::FromBuffer(data);
  if (!bundle.ok()) return;
  ReadModel(*bundle, "");
  for (const Bundle::File& file : bundle->files()) {
    const absl::StatusOr<std::string> contents = bundle->Read(file.name);
    if (contents.ok() && contents->size() != file.size) std::abort();
    if (file.is_model) ReadModel(*bundle, file.name);
  }
}

}  // namespace
}  // namespace gearbox

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  gearbox::ReadAll({reinterpret_cast<const char*>(data), size});
  return 0;
}
