#include "tools/metadata.h"

#include <algorithm>
#include <vector>

#include "base/status_macros.h"
#include "runtime/bundle/bundle.h"
#include "schema/metadata_generated.h"
#include "schema/model_generated.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

using flatbuffers::VectorLength;
using TensorList = flatbuffers::Vector<flatbuffers::Offset<metadata::TensorMetadata>>;

constexpr size_t kMaxMetadataBytes = 16 << 20;
// Many tables can point at one long text or list, so what is copied has limits of its own.
constexpr size_t kMaxTensors = 4096;
constexpr size_t kMaxTextBytes = 4096;
constexpr size_t kMaxChannels = 4096;

std::string Text(const flatbuffers::String* text) {
  return std::string(flatbuffers::GetStringView(text).substr(0, kMaxTextBytes));
}

absl::StatusOr<std::vector<double>> ChannelValues(const flatbuffers::Vector<float>* list) {
  if (list == nullptr) return std::vector<double>();
  if (list->size() > kMaxChannels) {
    return OverLimit("a normalisation is over the limit of ", kMaxChannels, " channels");
  }
  return std::vector<double>(list->begin(), list->end());
}

absl::Status Describe(const metadata::TensorMetadata& source, TensorMetadata& tensor) {
  tensor.name = Text(source.name());
  tensor.description = Text(source.description());
  for (size_t i = 0; i < VectorLength(source.process_units()); ++i) {
    const auto* options = source.process_units()->Get(i)->options_as_NormalizationOptions();
    if (options == nullptr) continue;
    GEARBOX_ASSIGN_OR_RETURN(tensor.normalization.mean, ChannelValues(options->mean()));
    GEARBOX_ASSIGN_OR_RETURN(tensor.normalization.deviation, ChannelValues(options->std()));
    break;
  }
  for (size_t i = 0; i < VectorLength(source.associated_files()); ++i) {
    const metadata::AssociatedFile& file = *source.associated_files()->Get(i);
    const bool names_values = file.type() == metadata::FileType_TENSOR_VALUE_LABELS;
    if (!names_values && file.type() != metadata::FileType_TENSOR_AXIS_LABELS) continue;
    tensor.labels_file = Text(file.name());
    tensor.labels_name_values = names_values;
    break;
  }
  return absl::OkStatus();
}

absl::Status AddTensors(const TensorList* described, int subgraph,
                        const flatbuffers::Vector<int32_t>* indices, const char* kind,
                        size_t& count, Metadata& result) {
  if (VectorLength(described) == 0) return absl::OkStatus();
  if (described->size() != VectorLength(indices)) {
    return Invalid("it describes ", described->size(), " ", kind, " of subgraph ", subgraph,
                   ", which has ", VectorLength(indices));
  }
  count += described->size();
  if (count > kMaxTensors) return OverLimit("it is over the limit of ", kMaxTensors, " tensors");
  for (size_t i = 0; i < described->size(); ++i) {
    GEARBOX_RETURN_IF_ERROR(
        Describe(*described->Get(i), result.tensors[{subgraph, indices->Get(i)}]));
  }
  return absl::OkStatus();
}

absl::StatusOr<Metadata> Parse(const std::string& buffer, const tflite::Model& model) {
  if (buffer.size() > kMaxMetadataBytes) {
    return OverLimit("it is over the limit of ", kMaxMetadataBytes, " bytes");
  }
  const std::vector<uint8_t> aligned(buffer.begin(), buffer.end());
  flatbuffers::Verifier verifier(aligned.data(), aligned.size());
  if (!metadata::VerifyModelMetadataBuffer(verifier)) {
    return Invalid("it is damaged, or of another version than M001");
  }
  const metadata::ModelMetadata& root = *metadata::GetModelMetadata(aligned.data());
  Metadata result = {Text(root.name()), Text(root.description()), Text(root.version()),
                     Text(root.author()), Text(root.license())};
  const auto subgraphs = static_cast<int>(
      std::min(VectorLength(root.subgraph_metadata()), VectorLength(model.subgraphs())));
  size_t count = 0;
  for (int i = 0; i < subgraphs; ++i) {
    const metadata::SubGraphMetadata& described = *root.subgraph_metadata()->Get(i);
    const tflite::SubGraph& subgraph = *model.subgraphs()->Get(i);
    GEARBOX_RETURN_IF_ERROR(AddTensors(described.input_tensor_metadata(), i, subgraph.inputs(),
                                       "inputs", count, result));
    GEARBOX_RETURN_IF_ERROR(AddTensors(described.output_tensor_metadata(), i, subgraph.outputs(),
                                       "outputs", count, result));
  }
  return result;
}

}  // namespace

const TensorMetadata* Metadata::Of(int subgraph, int tensor_index) const {
  const auto found = tensors.find({subgraph, tensor_index});
  return found == tensors.end() ? nullptr : &found->second;
}

absl::StatusOr<std::optional<Metadata>> ReadMetadata(const tflite::FlatBufferModel& model) {
  const std::map<std::string, std::string> entries = model.ReadAllMetadata();
  const auto found = entries.find("TFLITE_METADATA");
  if (found == entries.end()) return std::nullopt;
  absl::StatusOr<Metadata> parsed = Parse(found->second, *model.GetModel());
  if (!parsed.ok()) return At("the model's metadata", parsed.status());
  return *std::move(parsed);
}

std::optional<Metadata> ReadMetadataOrWarn(const tflite::FlatBufferModel& model) {
  absl::StatusOr<std::optional<Metadata>> metadata = ReadMetadata(model);
  if (metadata.ok()) return *std::move(metadata);
  PrintMessage("warning", absl::StrCat(metadata.status().message(), "; it is not used"));
  return std::nullopt;
}

absl::StatusOr<Labels> EmbeddedLabels(const tflite::FlatBufferModel& model,
                                      const std::string& file_name) {
  GEARBOX_ASSIGN_OR_RETURN(const Bundle files,
                           Bundle::FromBuffer(model.bytes(), nullptr, "the model"));
  for (const Bundle::File& file : files.files()) {
    if (file.name == file_name && file.size > kMaxLabelsBytes) {
      return OverLimit(file_name, ": it is over the limit of ", kMaxLabelsBytes, " bytes");
    }
  }
  GEARBOX_ASSIGN_OR_RETURN(const std::string text, files.Read(file_name));
  return ParseLabels(text, file_name);
}

}  // namespace gearbox::tools
