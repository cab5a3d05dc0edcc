// The tuner. Trying every tile with every work-group for every step would take too long, because
// each tile is another program to compile. So the search is greedy.
//
// Steps with the same code and sizes are tuned once. Each such set is timed with its best guess,
// and the sets are then visited from the largest total time down, so that the budget goes where it
// can gain most. For each, the tile is chosen first and the work-group second. Times come from the
// device's own profiling, which leaves out the host's delays.

#include "delegates/gpu/execution/tuner.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>

#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "delegates/gpu/plan/program_text.h"

namespace gearbox::gpu {
namespace {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::nanoseconds;

constexpr auto kRunBudget = std::chrono::seconds(10);  // For the timed runs.
constexpr int kTrials = 4;
// Steps below this share of the time are not worth compiling again.
constexpr double kSmallestShare = 0.002;
// An alternative must beat the best so far by more than noise would.
constexpr double kMargin = 0.97;

std::string Describe(const Step& step) {
  std::string text = ProgramText(step, step.variants.front(), "");
  for (const Argument& argument : step.arguments) {
    // Single numbers are mostly scales and bounds, which have no bearing on speed.
    if (argument.type != Argument::kInt4) continue;
    for (const int32_t word : argument.words) absl::StrAppend(&text, " ", word);
  }
  for (const Variant& variant : step.variants) {
    absl::StrAppend(&text, EntryOf(step, variant), variant.image ? " image" : "");
    for (const int32_t value : ConstantsOf(step, variant)) absl::StrAppend(&text, " ", value);
    for (const size_t side : variant.grid) absl::StrAppend(&text, " ", side);
    for (const Size3& group : variant.groups) absl::StrAppend(&text, " ", group[0], "x", group[1]);
  }
  return Fingerprint(text);
}

// The fastest of a few runs, since the first may also compile and the others be interrupted.
absl::StatusOr<Duration> Measure(const Dispatcher& dispatcher, const Step& step, Choice choice) {
  GEARBOX_ASSIGN_OR_RETURN(const Dispatch dispatch, dispatcher.Bind(step, choice, nullptr));
  GEARBOX_ASSIGN_OR_RETURN(const std::unique_ptr<Commands> commands,
                           dispatcher.queue().Record({&dispatch, 1}, /*is_timed=*/true));
  Duration fastest = Duration::max();
  for (int trial = 0; trial < kTrials; ++trial) {
    GEARBOX_ASSIGN_OR_RETURN(const Duration time, commands->Time());
    fastest = std::min(fastest, time);
  }
  return fastest;
}

// Steps that are alike, and so are tuned once.
struct SimilarSteps {
  std::vector<size_t> steps;
  Duration time;
  Choice choice;
};

struct Budget {
  Duration runs;
  Clock::time_point deadline;
};

// For everything, compiling included. It stays well within validation's deadline for a set-up,
// which also grows with the model.
Duration WholeBudget(const Plan& plan) {
  constexpr size_t kMostSteps = 200;
  return std::chrono::seconds(10) +
         std::chrono::milliseconds(250) * static_cast<int>(std::min(plan.steps.size(), kMostSteps));
}

// Tries each tile with its first work-group, and then the best tile's other work-groups.
absl::Status TuneSimilarSteps(const Dispatcher& dispatcher, const Step& step, Budget& budget,
                              SimilarSteps& similar) {
  const auto try_choice = [&](Choice alternative) {
    if (budget.runs.count() < 0 || Clock::now() > budget.deadline) return absl::OkStatus();
    const absl::StatusOr<Duration> time = Measure(dispatcher, step, alternative);
    // An alternative that the driver cannot build or launch is skipped, provided that the queue
    // survives.
    if (!time.ok()) return dispatcher.queue().Finish();
    budget.runs -= *time * kTrials;
    if (*time < similar.time * kMargin) {
      similar.time = *time;
      similar.choice = alternative;
    }
    return absl::OkStatus();
  };
  for (size_t variant = 1; variant < step.variants.size(); ++variant) {
    GEARBOX_RETURN_IF_ERROR(try_choice({static_cast<uint8_t>(variant), 0}));
  }
  const uint8_t best = similar.choice.variant;
  for (size_t group = 1; group < step.variants[best].groups.size(); ++group) {
    GEARBOX_RETURN_IF_ERROR(try_choice({best, static_cast<uint8_t>(group)}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Choice>> Tune(const Plan& plan, const Dispatcher& dispatcher) {
  std::map<std::string, SimilarSteps> by_description;
  Duration total = {};
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    SimilarSteps& similar = by_description[Describe(plan.steps[index])];
    if (similar.steps.empty()) {
      GEARBOX_ASSIGN_OR_RETURN(similar.time, Measure(dispatcher, plan.steps[index], {}));
    }
    similar.steps.push_back(index);
    total += similar.time;
  }
  std::multimap<Duration, SimilarSteps*, std::greater<>> by_time;
  for (auto& [description, similar] : by_description) {
    by_time.emplace(similar.time * static_cast<int64_t>(similar.steps.size()), &similar);
  }

  Budget budget = {kRunBudget, Clock::now() + WholeBudget(plan)};
  std::vector<Choice> choices(plan.steps.size());
  for (const auto& [time, similar] : by_time) {
    if (time < total * kSmallestShare) break;
    GEARBOX_RETURN_IF_ERROR(
        TuneSimilarSteps(dispatcher, plan.steps[similar->steps[0]], budget, *similar));
    for (const size_t index : similar->steps) choices[index] = similar->choice;
  }
  return choices;
}

std::string DescribeForTuning(const Plan& plan) {
  std::string text = "tuning";
  for (const Step& step : plan.steps) text += Describe(step);
  return text;
}

std::string EncodeChoices(const std::vector<Choice>& choices) {
  std::string bytes;
  for (const Choice choice : choices) {
    bytes += {static_cast<char>(choice.variant), static_cast<char>(choice.group)};
  }
  return bytes;
}

std::optional<std::vector<Choice>> DecodeChoices(std::string_view bytes, const Plan& plan) {
  if (bytes.size() != 2 * plan.steps.size()) return std::nullopt;
  std::vector<Choice> choices;
  for (const Step& step : plan.steps) {
    const Choice choice = {static_cast<uint8_t>(bytes[0]), static_cast<uint8_t>(bytes[1])};
    bytes.remove_prefix(2);
    if (choice.variant >= step.variants.size() ||
        choice.group >= step.variants[choice.variant].groups.size()) {
      return std::nullopt;
    }
    choices.push_back(choice);
  }
  return choices;
}

}  // namespace gearbox::gpu
