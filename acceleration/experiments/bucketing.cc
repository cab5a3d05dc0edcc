#include "acceleration/experiments/bucketing.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace gearbox::experiments {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

// Consumes one character, or the longest start of one that is well formed.
char32_t TakeCharacter(std::string_view& text) {
  const unsigned char lead = text.front();
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return kReplacement;
  const int followers = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  // The second byte's range rules out overlong forms, surrogates and what lies past U+10FFFF.
  unsigned char low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned char high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t character = lead & (0x3F >> followers);
  for (int i = 0; i < followers; ++i, low = 0x80, high = 0xBF) {
    const unsigned char byte = text.empty() ? 0 : text.front();
    if (byte < low || byte > high) return kReplacement;
    character = character << 6 | (byte & 0x3F);
    text.remove_prefix(1);
  }
  return character;
}

// FNV-1a, but over UTF-16 code units, since those are what a JavaScript string holds.
uint32_t Fnv(std::string_view first, std::string_view second = "") {
  uint32_t hash = 2166136261;
  for (const char16_t unit : ToUtf16(first) + ToUtf16(second)) hash = (hash ^ unit) * 16777619;
  return hash;
}

double HashVersion1(std::string_view seed, std::string_view unit_id) {
  return Fnv(unit_id, seed) % 1000 / 1000.0;
}

}  // namespace

std::u16string ToUtf16(std::string_view utf8) {
  std::u16string units;
  while (!utf8.empty()) {
    const char32_t character = TakeCharacter(utf8);
    if (character > 0xFFFF) units += static_cast<char16_t>(0xD800 + ((character - 0x10000) >> 10));
    units += static_cast<char16_t>(character > 0xFFFF ? 0xDC00 + (character & 0x3FF) : character);
  }
  return units;
}

std::optional<double> Hash(std::string_view seed, std::string_view unit_id, int version) {
  if (version == 1) return HashVersion1(seed, unit_id);
  if (version == 2) return Fnv(std::to_string(Fnv(seed, unit_id))) % 10000 / 10000.0;
  return std::nullopt;
}

bool AddsUpToOne(const std::vector<double>& weights) {
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  return sum >= 0.99 && sum <= 1.01;
}

std::vector<Range> ArmRanges(int arms, double coverage, std::vector<double> weights) {
  if (arms <= 0) return {};
  if (weights.size() != static_cast<size_t>(arms) || !AddsUpToOne(weights)) {
    weights.assign(arms, 1.0 / arms);
  }
  std::vector<Range> ranges;
  double start = 0;
  for (const double weight : weights) {
    ranges.push_back({start, start + std::clamp(coverage, 0.0, 1.0) * weight});
    start += weight;
  }
  return ranges;
}

std::optional<int> ChooseArm(double position, const std::vector<Range>& ranges) {
  for (size_t arm = 0; arm < ranges.size(); ++arm) {
    if (ranges[arm].Holds(position)) return static_cast<int>(arm);
  }
  return std::nullopt;
}

bool InNamespace(std::string_view unit_id, std::string_view name, Range range) {
  return range.Holds(HashVersion1("__" + std::string(name), unit_id));
}

}  // namespace gearbox::experiments
