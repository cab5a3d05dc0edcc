#include "tools/file_description.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "schema/model_generated.h"
#include "tools/metadata.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr size_t kLabelsShown = 3;

std::string Summary(const Labels& labels) {
  std::vector<std::string> names;
  for (auto label = labels.begin(); label != labels.end() && names.size() < kLabelsShown; ++label) {
    names.push_back(label->second);
  }
  return absl::StrCat(Counted(LabelCount(labels), "label"), ": ", absl::StrJoin(names, ", "),
                      labels.size() > names.size() ? ", ..." : "");
}

Json DescribeTensors(const tflite::FlatBufferModel& model, const Metadata& metadata,
                     const flatbuffers::Vector<int32_t>* indices, const char* kind, Rows& rows) {
  Json list = Json::Array();
  for (size_t i = 0; i < flatbuffers::VectorLength(indices); ++i) {
    const TensorMetadata* tensor = metadata.Of(0, indices->Get(i));
    if (tensor == nullptr) continue;
    Json entry = Json::Object({{"name", tensor->name}, {"description", tensor->description}});
    const char* separator = tensor->name.empty() || tensor->description.empty() ? "" : ": ";
    rows.push_back({absl::StrCat(kind, " ", i), tensor->name + separator + tensor->description});
    if (const auto& [mean, deviation] = tensor->normalization; !tensor->normalization.empty()) {
      entry.Set("mean", Json::ArrayOf(mean));
      entry.Set("std", Json::ArrayOf(deviation));
      rows.push_back({"", tensor->normalization.ToString()});
    }
    if (!tensor->labels_file.empty()) {
      entry.Set("labels_file", tensor->labels_file);
      if (const auto labels = EmbeddedLabels(model, tensor->labels_file); labels.ok()) {
        entry.Set("label_count", LabelCount(*labels));
        rows.push_back({"", absl::StrCat(tensor->labels_file, ", with ", Summary(*labels))});
      } else {
        PrintMessage("warning", labels.status().message());
      }
    }
    list.Append(std::move(entry));
  }
  return list;
}

}  // namespace

Json DescribeFiles(const Bundle& bundle, std::string& text) {
  Json list = Json::Array();
  Rows rows;
  for (const auto& [name, size, is_model] : bundle.files()) {
    list.Append(Json::Object({{"name", name}, {"size", size}, {"is_model", is_model}}));
    rows.push_back({name, absl::StrCat(size, " bytes"), is_model ? "model" : ""});
  }
  if (!rows.empty()) absl::StrAppend(&text, "Files inside:\n", Table(rows));
  return list;
}

Json DescribeMetadata(const tflite::FlatBufferModel& model, std::string& text) {
  const std::optional<Metadata> metadata = ReadMetadataOrWarn(model);
  if (!metadata) return Json::Null();
  Json json = Json::Object();
  Rows rows;
  for (const auto& [key, value] : {std::pair("name", metadata->name),
                                   {"description", metadata->description},
                                   {"version", metadata->version},
                                   {"author", metadata->author},
                                   {"license", metadata->license}}) {
    json.Set(key, value);
    if (!value.empty()) rows.push_back({key, value});
  }
  const tflite::SubGraph& primary = *model->subgraphs()->Get(0);
  json.Set("inputs", DescribeTensors(model, *metadata, primary.inputs(), "input", rows));
  json.Set("outputs", DescribeTensors(model, *metadata, primary.outputs(), "output", rows));
  absl::StrAppend(&text, "Metadata:\n", Table(rows));
  return json;
}

}  // namespace gearbox::tools
