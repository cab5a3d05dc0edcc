#include "runtime/loader/external_weights.h"

#include "base/status_macros.h"
#include "base/unaligned.h"
#include "schema/model_generated.h"

namespace gearbox::loader {

bool LacksExternalWeights(std::string_view file) {
  const size_t mark = kExternalWeightsMark.size();
  return SizeOf(tflite::GetModel(file.data())->external_buffers()) > 0 &&
         (file.size() < mark || file.substr(file.size() - mark) != kExternalWeightsMark);
}

absl::StatusOr<ExternalBuffers> FindExternalBuffers(const ModelFile& file) {
  const size_t count = SizeOf(file.model().external_buffers());
  ExternalBuffers buffers;
  if (count == 0) return buffers;
  if (LacksExternalWeights(file.bytes())) {
    return Unsupported("the model's weights are in other files, so it must be opened by its path");
  }
  const uint64_t table_bytes = count * sizeof(uint64_t);
  GEARBOX_ASSIGN_OR_RETURN(
      const std::string_view table,
      file.Range(file.bytes().size() - kExternalWeightsMark.size() - table_bytes, table_bytes));
  for (size_t index = 0; index < count; ++index) {
    const tflite::ExternalBuffer& buffer = *file.model().external_buffers()->Get(index);
    if (buffers.count(buffer.id()) != 0) {
      return Invalid("two external buffers have the id ", buffer.id());
    }
    GEARBOX_ASSIGN_OR_RETURN(
        buffers[buffer.id()],
        file.Range(LoadElement<uint64_t>(&table.front(), static_cast<int64_t>(index)),
                   buffer.length()));
  }
  return buffers;
}

}  // namespace gearbox::loader
