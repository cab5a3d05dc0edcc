// GrowthBook's bucketing, to the bit, so that a server can compute the arm that a device does.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gearbox::experiments {

// From `start` up to, but not including, `end`.
struct Range {
  bool Holds(double value) const { return start <= value && value < end; }

  double start;
  double end;
};

// Decodes UTF-8 as a browser does: each ill-formed sequence becomes U+FFFD.
std::u16string ToUtf16(std::string_view utf8);

// A position in [0, 1), or nothing if the version is not 1 or 2.
std::optional<double> Hash(std::string_view seed, std::string_view unit_id, int version);

// Whether weights add up to 1 closely enough to be used.
bool AddsUpToOne(const std::vector<double>& weights);

// Each arm's positions. Coverage shortens a range and never moves it, so raising it moves no unit
// between arms. Equal weights stand in for unusable ones.
std::vector<Range> ArmRanges(int arms, double coverage, std::vector<double> weights);

std::optional<int> ChooseArm(double position, const std::vector<Range>& ranges);

bool InNamespace(std::string_view unit_id, std::string_view name, Range range);

}  // namespace gearbox::experiments
