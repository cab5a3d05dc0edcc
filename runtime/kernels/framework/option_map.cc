#include "runtime/kernels/framework/option_map.h"

#include <limits>

#include "base/status_macros.h"
#include "runtime/kernels/framework/flex_buffers.h"

namespace gearbox::kernels {
namespace {

flexbuffers::Reference Root(const std::vector<uint8_t>& bytes) {
  return flexbuffers::GetRoot(bytes.data(), bytes.size() - 1);
}

flexbuffers::Reference Find(const std::vector<uint8_t>& bytes, const char* key) {
  return bytes.empty() ? flexbuffers::Reference() : Root(bytes).AsMap()[key];
}

}  // namespace

OptionMap::OptionMap(absl::Span<const uint8_t> bytes) : bytes_(bytes.begin(), bytes.end()) {
  if (bytes.empty()) return;
  // The copy is aligned, and this ends any key that the verifier lets run on.
  bytes_.push_back(0);
  std::vector<uint8_t> visited;
  if (flexbuffers::VerifyBuffer(bytes_.data(), bytes.size(), &visited) && Root(bytes_).IsMap()) {
    return;
  }
  bytes_.clear();
  status_ = Invalid("its options are not a valid FlexBuffer map");
}

double OptionMap::Number(const char* key, double absent) {
  const flexbuffers::Reference value = Find(bytes_, key);
  if (value.IsNumeric() || value.IsBool()) return value.AsDouble();
  if (!value.IsNull()) status_.Update(Invalid("option ", key, " is not a number"));
  return absent;
}

int OptionMap::Count(const char* key, int least, int absent) {
  const double value = Number(key, absent);
  if (value >= least && value <= std::numeric_limits<int>::max()) return static_cast<int>(value);
  status_.Update(Invalid("option ", key, " is ", value, ", but must be a count from ", least));
  return least;
}

std::string OptionMap::Text(const char* key) {
  const flexbuffers::Reference value = Find(bytes_, key);
  if (value.IsString()) return value.AsString().str();
  if (!value.IsNull()) status_.Update(Invalid("option ", key, " is not text"));
  return "";
}

}  // namespace gearbox::kernels
