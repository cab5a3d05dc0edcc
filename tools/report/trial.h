// An experiment's data as the analysis takes it: one summary for each device.

#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "acceleration/experiments/event_schema.h"

namespace gearbox::report {

// What every device measures. Times are in microseconds and memory in KiB. The tail is the 95th
// percentile. Wherever figures are numbered, the trial's metrics follow these.
enum Cost : uint8_t { kMedian, kTail, kSetUp, kMemory, kCosts };
// What may have happened to a device in any of its launches. The policy withholds on purpose.
enum Incident : uint8_t { kFellBack, kCrashed, kLeftArm, kWithheld, kIncidents };

// One of the app's own, or the guard's disagreement with the CPU kernels.
struct LoggedMetric {
  bool is_built_in() const { return name == experiments::kDisagreement; }

  std::string name;
  bool higher_is_better = false;
  bool is_total = false;
};

// Holds where the variable has one of the values.
struct Condition {
  bool operator<(const Condition& other) const {
    return variable != other.variable ? variable < other.variable : values < other.values;
  }
  bool operator==(const Condition& other) const { return !(*this < other || other < *this); }

  std::string variable;
  std::vector<std::string> values;
};

// From the narrowest hardware to the widest, and then what a device may change.
enum class GroupKind : uint8_t { kDeviceModel, kSoc, kGpu, kFamily, kBrand, kOs, kDimension };

// Devices that a policy's rule can pick out.
struct Group {
  GroupKind kind;
  std::string heading;  // Such as "GPU family".
  std::string name;     // Such as "Mali Bifrost".
  std::vector<Condition> when;
};

// What one device did with one model.
struct Figures {
  // NaN where nothing was measured. Costs are logarithms.
  double operator[](size_t figure) const {
    return figure < kCosts ? logarithms[figure] : metrics[figure - kCosts];
  }

  int model = 0;
  std::array<bool, kIncidents> incidents = {};
  bool stopped = false;  // It left its arm, and not for a crash.
  std::array<double, kCosts> logarithms = {};
  std::vector<double> metrics;
};

// The same, for the time in which the device had one version of the system or one value of a
// dimension.
struct SoftwareFigures {
  int group;  // In Trial::software.
  Figures figures;
};

// The same, for one day.
struct DayFigures {
  int day;  // Since 1970, in UTC.
  int model;
  double log_median;
  bool crashed;
};

// The text belongs to whatever made the trial.
struct DeviceSummary {
  int arm = 0;
  std::string_view gpu_model;
  std::string_view soc_model;
  std::string_view device_model;

  std::vector<Figures> models;
  std::vector<SoftwareFigures> software;
  std::vector<DayFigures> days;

  // Over all of its models.
  int64_t launches = 0;
  int64_t runs = 0;
  int64_t missing_events = 0;
  bool has_unexplained_gap = false;  // Whether any of those may be a crash.
  std::string_view candidate;        // The last that it ran on.
  std::string_view fallback_cause;   // The first.
  std::string_view withheld;
  std::string_view guardrail;
};

struct ArmPlan {
  std::string name;
  double share = 0;  // Of the devices, as the weights have it.
  // What to deny so that a device runs as the control does.
  std::vector<std::string> candidates;
  std::string first_candidate;
  std::string model;  // The variant that it names.
};

// A model that the app opened, with whichever variants ran in its place.
struct Model {
  std::string name;         // For people.
  std::string fingerprint;  // Empty if it stands for several files that cannot be compared apart.
  int files = 1;
  // Whether those files may be different models, so that a gain with one could hide harm to
  // another.
  bool is_mixed = false;
  // Whether the control's disagreement with the CPU kernels is taken as 0 for lack of figures.
  bool assumes_exact_control = false;
};

struct Trial {
  size_t figures() const { return kCosts + metrics.size(); }

  std::string key;
  std::vector<ArmPlan> arms;  // The first is the control.
  std::vector<Model> models = {{}};
  std::set<std::string> model_names;  // The app's, with "" for a file that has none.
  std::vector<LoggedMetric> metrics;
  std::vector<Group> software;
  std::vector<DeviceSummary> devices;

  // Units that are not among the devices.
  int64_t forced_units = 0;
  int64_t switched_units = 0;  // Seen in more than one arm.
  // How many different ones the devices had.
  int designs = 1;
  int policies = 1;
  // Those past the limits.
  int metrics_left_out = 0;
  int dimensions_left_out = 0;
};

}  // namespace gearbox::report
