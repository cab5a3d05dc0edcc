#include "tests/acceleration/runner_support.h"

#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "configuration/settings_json.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

// Tests that name no state folder must neither share one nor leave one behind.
[[maybe_unused]] const int kNoDefaultFolder = setenv("GEARBOX_STATE_DIR", "off", 1);

}  // namespace

std::shared_ptr<const tflite::FlatBufferModel> ModelFrom(std::string bytes) {
  struct Owned {
    std::string bytes;
    std::unique_ptr<tflite::FlatBufferModel> model;
  };
  const auto owned = std::make_shared<Owned>(Owned{std::move(bytes)});
  owned->model = tflite::FlatBufferModel::BuildFromBuffer(owned->bytes.data(), owned->bytes.size());
  return {owned, owned->model.get()};
}

std::shared_ptr<const tflite::FlatBufferModel> SmallModel(Memory memory) {
  ModelWriter writer;
  const int x = writer.Tensor({1, 2}, "name: 'input'");
  int other = writer.Constant<float>({2}, {1, 2});
  if (memory == Memory::kVariableTensor) {
    const int identity = writer.Constant<float>({2, 2}, {1, 0, 0, 1});
    other = writer.Op("RNN",
                      {x, identity, identity, other, writer.Tensor({1, 2}, "is_variable: true")});
  } else if (memory == Memory::kResource) {
    const int handle = writer.Tensor({}, "type: RESOURCE");
    const int total = writer.Tensor({2});
    writer.Node("CALL_ONCE", {}, {}, Options("CallOnce", "init_subgraph_index: 1"));
    writer.Node("VAR_HANDLE", {}, {handle});
    writer.Node("READ_VARIABLE", {handle}, {total});
    const int sum = writer.Op("SUM", {x, writer.Ints({0})});
    other = writer.Op("SUB", {total, sum});
    writer.Node("ASSIGN_VARIABLE", {handle, other}, {});
  }
  const int y = writer.Op("MUL", {writer.Op("ADD", {x, other}), writer.Constant<float>({1}, {2})});
  writer.EndSubgraph({x}, {y});
  if (memory == Memory::kResource) {
    const int handle = writer.Tensor({}, "type: RESOURCE");
    writer.Node("VAR_HANDLE", {}, {handle});
    writer.Node("ASSIGN_VARIABLE", {handle, writer.Constant<float>({2}, {10, 20})}, {});
    writer.EndSubgraph({}, {});
  }
  return ModelFrom(writer.Finish(absl::StrCat(
      "version: 3, signature_defs: [{signature_key: 'main', inputs: [{name: 'x', tensor_index: ", x,
      "}], outputs: [{name: 'y', tensor_index: ", y, "}]}]")));
}

Settings SettingsFrom(const std::string& json) { return ParseJsonSettings(json).value(); }

std::string Faulty(const std::string& name, const std::string& options) {
  std::vector<std::string> entries;
  for (const absl::string_view option : absl::StrSplit(options, ';', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(option, ':');
    entries.push_back(absl::StrCat("{key: '", parts.first, "', value: '", parts.second, "'}"));
  }
  return absl::StrCat("{name: '", name, "', plugin: 'FaultPlugin', options: [",
                      absl::StrJoin(entries, ","), "]}");
}

std::string Isolated(const std::string& candidate) {
  return "{isolation: PROCESS, " + candidate.substr(1);
}

Settings PolicyOf(const std::vector<std::string>& candidates, const std::string& fields) {
  return SettingsFrom(absl::StrCat("{policy_version: 1, candidates: [",
                                   absl::StrJoin(candidates, ","), "], ", fields, "}"));
}

std::vector<float> RunWith(Entry& entry, int seed) {
  for (size_t i = 0; i < entry.input(0)->bytes / sizeof(float); ++i) {
    entry.typed_input<float>(0)[i] = static_cast<float>(seed + i) / 2;
  }
  if (!entry.Run().ok()) return {};
  const auto* values = entry.typed_output<float>(0);
  const size_t count = entry.output(0)->bytes / sizeof(float);
  return {values, values + count};
}

std::string NewFolder() {
  const char* temporary = std::getenv("TEST_TMPDIR");
  std::string path = absl::StrCat(temporary == nullptr ? "/tmp" : temporary, "/state-XXXXXX");
  return mkdtemp(path.data());
}

std::vector<std::string> Attempts(const Runner& runner) {
  std::vector<std::string> attempts;
  for (const Attempt& attempt : runner.record().attempts) {
    attempts.push_back(attempt.candidate + " " + OutcomeName(attempt.outcome));
  }
  return attempts;
}

}  // namespace gearbox::testing
