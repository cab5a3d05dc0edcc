#include "delegates/cpu/plan/precisions.h"

#include <algorithm>
#include <charconv>
#include <iterator>

#include "base/status_macros.h"

namespace gearbox::cpu {
namespace {

constexpr std::string_view kNames[] = {"float32", "float16", "bfloat16", "int16", "int8"};
constexpr char kChoices[] = "float32, float16, bfloat16, int16 or int8";

// Each of these takes a token and the white space after it from the front of `text`, if it is
// there.
bool Take(std::string_view& text, std::string_view token) {
  if (text.substr(0, token.size()) != token) return false;
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n", token.size()), text.size()));
  return true;
}

bool TakePrecision(std::string_view& text, Precision& precision) {
  for (size_t index = 0; index < std::size(kNames); ++index) {
    if (!Take(text, kNames[index])) continue;
    precision = static_cast<Precision>(index);
    return true;
  }
  return false;
}

bool TakeIndex(std::string_view& text, int& index) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  return error == std::errc() && index >= 0 && Take(text, text.substr(0, end - text.data()));
}

bool IsSubgraph(TfLiteContext* context, int index) {
  TfLiteContext* other = nullptr;
  if (context->AcquireSubgraphContext == nullptr) return index == 0;
  if (context->AcquireSubgraphContext(context, index, &other) != kTfLiteOk) return false;
  context->ReleaseSubgraphContext(context, index);
  return other == context;
}

}  // namespace

std::string_view NameOf(Precision precision) { return kNames[static_cast<int>(precision)]; }

absl::Status Precisions::Read(const PluginContext& context) {
  if (const auto found = context.options.find("precision"); found != context.options.end()) {
    std::string_view text = found->second;
    if (!TakePrecision(text, usual_) || !text.empty()) {
      return Invalid("the option precision is '", found->second, "'; it must be ", kChoices);
    }
  }
  const auto found = context.options.find("layer_precisions");
  return found == context.options.end() ? absl::OkStatus() : ReadLayers(found->second);
}

// As in "int8: 3, 7-12; bfloat16: 4, 1/20".
absl::Status Precisions::ReadLayers(std::string_view text) {
  const size_t size = text.size();
  const auto lacks = [&](std::string_view wanted) {
    return Invalid("the option layer_precisions needs ", wanted, " at character ",
                   size - text.size() + 1);
  };
  Take(text, "");
  while (!text.empty()) {
    NodeRange range = {};
    if (!TakePrecision(text, range.precision)) return lacks(kChoices);
    if (!Take(text, ":")) return lacks("':'");
    do {
      range.subgraph = 0;
      if (!TakeIndex(text, range.first)) return lacks("a node's index");
      if (Take(text, "/")) {
        range.subgraph = range.first;
        if (!TakeIndex(text, range.first)) return lacks("a node's index");
      }
      range.last = range.first;
      if (Take(text, "-") && !(TakeIndex(text, range.last) && range.last >= range.first)) {
        return lacks("a range that ends in a later node");
      }
      ranges_.push_back(range);
    } while (Take(text, ","));
    if (!Take(text, ";") && !text.empty()) return lacks("',' or ';'");
  }
  return absl::OkStatus();
}

Precisions Precisions::Within(TfLiteContext* subgraph) const {
  Precisions own;
  own.usual_ = usual_;
  int asked = -1;
  bool is_own = false;
  for (const NodeRange& range : ranges_) {
    if (range.subgraph != asked) is_own = IsSubgraph(subgraph, asked = range.subgraph);
    if (is_own) own.ranges_.push_back(range);
  }
  return own;
}

Precision Precisions::OfNode(int index) const {
  const auto found = std::find_if(ranges_.rbegin(), ranges_.rend(), [index](const NodeRange& one) {
    return index >= one.first && index <= one.last;
  });
  return found == ranges_.rend() ? usual_ : found->precision;
}

}  // namespace gearbox::cpu
