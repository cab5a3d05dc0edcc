// Whether an arm should ship. docs/experiment-reports.md states the rules.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/report/criteria.h"
#include "tools/report/exceptions.h"
#include "tools/report/trial.h"

namespace gearbox::report {

enum class Advice : uint8_t { kShip, kShipExcept, kDoNotShip, kNotEnoughData };

struct Judgement {
  bool ships() const { return advice == Advice::kShip || advice == Advice::kShipExcept; }

  Advice advice = Advice::kNotEnoughData;
  // Whether any test found the arm to differ from the control. If it does not differ, this is ever
  // true in at most 5% of experiments.
  bool found_difference = false;
  std::vector<std::string> reasons;  // Sentences, the deciding one first.
  std::vector<std::string> caveats;  // What to know before shipping.
  std::vector<Exception> exceptions;
  // Whether it is refused only for the harm in its exceptions, and may yet ship elsewhere.
  bool is_open_elsewhere = false;
  // By model, of the devices that are in no exception.
  std::vector<Contrast> rest;
  // The model with which the arm is harmful, or else least favourable.
  int deciding_model = 0;
};

SampleRatio CheckSampleRatio(const Trial& trial);
bool IsMismatch(const SampleRatio& sample_ratio);

// The chance of a false alarm that one arm's segments share.
double SegmentsAlpha(const Trial& trial);

Judgement Judge(const Trial& trial, int arm, const Criteria& criteria);

// For a judgement of not enough data: about how many more devices the whole experiment needs for a
// verdict, if the estimates stay as they are. Nothing if more devices are not what it lacks, or if
// a thousand times as many would not do.
std::optional<int64_t> MoreDevicesNeeded(const Trial& trial, const Judgement& judgement,
                                         const Criteria& criteria);

}  // namespace gearbox::report
