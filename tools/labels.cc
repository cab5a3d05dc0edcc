#include "tools/labels.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/encoding/text.h"
#include "tools/array.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

// Empty unless each line that is not blank is a different index, a separator and a name.
Labels IndexedLabels(const std::vector<absl::string_view>& lines) {
  constexpr absl::string_view kSeparators = " \t:,";
  Labels labels;
  for (const absl::string_view line : lines) {
    if (line.empty()) continue;
    const size_t split = line.find_first_of(kSeparators);
    const size_t name = line.find_first_not_of(kSeparators, split);
    uint32_t index = 0;
    if (name == absl::string_view::npos || !absl::SimpleAtoi(line.substr(0, split), &index) ||
        !labels.emplace(index, line.substr(name)).second) {
      return {};
    }
  }
  return labels;
}

double RealValue(TensorView tensor, const Array& values, int64_t index) {
  const bool quantized = tensor.scale() > 0 && !tensor.is_per_channel();
  return quantized ? (values.Get(index) - tensor.zero_point()) * tensor.scale() : values.Get(index);
}

absl::StatusOr<TensorView> FindScores(const std::vector<TensorView>& outputs, int64_t label_count) {
  std::optional<size_t> first;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorView tensor = outputs[i];
    if (!HoldsNumbers(tensor)) continue;
    if (ClassCount(tensor) == label_count) return tensor;
    if (!first) first = i;
  }
  if (!first) return Invalid("--labels: no output of the model holds scores");
  PrintMessage("warning", absl::StrCat("--labels: the file covers ", label_count,
                                       " classes, but output ", *first, " has ",
                                       ClassCount(outputs[*first]), "; the names may be wrong"));
  return outputs[*first];
}

}  // namespace

absl::StatusOr<Labels> LoadLabels(const std::string& path) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxLabelsBytes));
  return ParseLabels(bytes, path);
}

absl::StatusOr<Labels> ParseLabels(const std::string& bytes, const std::string& path) {
  absl::StatusOr<std::string> decoded = encoding::DecodeText(bytes);
  if (!decoded.ok()) return encoding::InFile(path, decoded.status());
  std::string& text = *decoded;
  if (absl::StrContains(text, '\0')) return Invalid(path, ": the file is not UTF-8 or UTF-16 text");
  absl::StripTrailingAsciiWhitespace(&text);
  if (text.empty()) return Invalid(path, ": the file has no labels");
  std::vector<absl::string_view> lines = absl::StrSplit(text, '\n');
  for (absl::string_view& line : lines) line = absl::StripAsciiWhitespace(line);
  Labels labels = IndexedLabels(lines);
  if (!labels.empty()) return labels;
  for (size_t i = 0; i < lines.size(); ++i) labels.emplace_hint(labels.end(), i, lines[i]);
  return labels;
}

bool HoldsNumbers(TensorView tensor) {
  const Array probe{ArrayTypeFor(tensor.type()).value_or(kTfLiteNoType)};
  return probe.is_real() && tensor.elements() > 0;
}

int64_t ClassCount(TensorView tensor) {
  int axis = tensor.rank() - 1;
  while (axis > 0 && tensor.dim(axis) == 1) --axis;
  return axis < 0 ? 1 : tensor.dim(axis);
}

std::vector<std::string> NameValues(TensorView tensor, const Labels& labels, int count) {
  std::vector<std::string> names;
  const absl::StatusOr<Array> values = CopyFromTensor(tensor);
  for (int i = 0; values.ok() && i < std::min<int64_t>(count, tensor.elements()); ++i) {
    const double value = std::round(RealValue(tensor, *values, i));
    const bool is_in_range = value >= 0 && value < static_cast<double>(LabelCount(labels));
    const auto label = is_in_range ? labels.find(static_cast<int64_t>(value)) : labels.end();
    names.push_back(label == labels.end() ? absl::StrCat(value) : label->second);
  }
  return names;
}

absl::StatusOr<std::vector<RankedClass>> TopClasses(const std::vector<TensorView>& outputs,
                                                    const Labels& labels, int count) {
  GEARBOX_ASSIGN_OR_RETURN(const TensorView tensor, FindScores(outputs, LabelCount(labels)));
  GEARBOX_ASSIGN_OR_RETURN(const Array values, CopyFromTensor(tensor));
  std::vector<double> scores(ClassCount(tensor));
  const auto classes = static_cast<int64_t>(scores.size());
  if (classes < tensor.elements()) {
    PrintMessage("note", absl::StrCat("the top classes are those of the first of ",
                                      tensor.elements() / classes, " rows"));
  }
  std::vector<int64_t> order;
  for (int64_t i = 0; i < classes; ++i) {
    scores[i] = RealValue(tensor, values, i);
    if (!std::isnan(scores[i])) order.push_back(i);
  }
  std::sort(order.begin(), order.end(), [&scores](int64_t a, int64_t b) {
    return std::pair(scores[a], b) > std::pair(scores[b], a);
  });
  order.resize(std::min<size_t>(order.size(), count));
  std::vector<RankedClass> top;
  for (const int64_t index : order) {
    const auto label = labels.find(index);
    top.push_back({index, label == labels.end() ? "" : label->second, scores[index]});
  }
  return top;
}

}  // namespace gearbox::tools
