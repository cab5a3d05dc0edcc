#include "tools/classes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

constexpr int kTopClasses = 5;
constexpr int kNamedValues = 10;

absl::Status AddTopClasses(const std::vector<TensorView>& outputs, const Labels& labels,
                           Json& report, std::string& text) {
  GEARBOX_ASSIGN_OR_RETURN(const auto classes, TopClasses(outputs, labels, kTopClasses));
  Json list = Json::Array();
  std::vector<std::vector<std::string>> rows;
  for (const auto& [index, label, score] : classes) {
    list.Append(Json::Object({{"index", index}, {"label", label}, {"score", score}}));
    rows.push_back({absl::StrFormat("%.4f", score), label, absl::StrCat("(class ", index, ")")});
  }
  report.Set("top_classes", std::move(list));
  absl::StrAppend(&text, "Top classes:\n", Table(rows));
  return absl::OkStatus();
}

// A segmenter's or a detector's scores have labels too, but their first row says nothing.
bool IsClassification(TensorView scores) {
  return scores.rank() <= 2 || scores.elements() == ClassCount(scores);
}

void AddEmbedded(const Workload& workload, Json& report, std::string& text) {
  const std::vector<TensorView> outputs = workload.outputs();
  bool has_top_classes = false;
  Json named = Json::Array();
  bool has_named = false;
  for (const auto& [i, embedded] : workload.output_labels()) {
    const auto& [labels, name_values] = embedded;
    if (!HoldsNumbers(outputs[i])) continue;
    if (name_values) {
      const std::vector<std::string> names = NameValues(outputs[i], labels, kNamedValues);
      named.Append(Json::Object({{"output", i}, {"labels", Json::ArrayOf(names)}}));
      has_named = true;
      absl::StrAppend(&text, "Classes in output ", i, ":\n", Table({{absl::StrJoin(names, ", ")}}));
    } else if (!has_top_classes && IsClassification(outputs[i])) {
      if (ClassCount(outputs[i]) == LabelCount(labels)) {
        has_top_classes = AddTopClasses({outputs[i]}, labels, report, text).ok();
      } else {
        PrintMessage("warning", absl::StrCat("the model's ", LabelCount(labels),
                                             " labels do not fit the ", ClassCount(outputs[i]),
                                             " classes of output ", i, ", and are not used"));
      }
    }
  }
  if (has_named) report.Set("named_values", std::move(named));
}

}  // namespace

absl::Status ReportClasses(const Workload& workload, const Labels& given, Json& report,
                           std::string& text) {
  if (!given.empty()) return AddTopClasses(workload.outputs(), given, report, text);
  AddEmbedded(workload, report, text);
  return absl::OkStatus();
}

}  // namespace gearbox::tools
