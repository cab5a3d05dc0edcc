// The rounding errors of different layers are nearly independent, so their squares add up, and so
// does the time that they save. That makes the search a knapsack, which takes three phases:
//
// 1. For each precision, the back end says which layers it can lower and how many cycles each would
//    save. Timing could not tell such small differences from noise.
// 2. Unless a precision's error is small as a whole, each layer is run in it alone, to find its
//    share of the error. A slow model gets fewer samples for this, and then groups of layers.
// 3. Each layer offers steps towards lower precisions. All are put in order of error added for each
//    cycle saved, and bisection finds how many can be taken.
//
// Only the order rests on estimates. The mix that is returned has been run on every sample.

#include "tools/budget/search.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/system.h"

namespace gearbox::budget {
namespace {

using Seconds = std::chrono::duration<double>;

// The coarsest first, whose errors show which layers are sensitive. Then by speed.
constexpr const char* kPrecisions[] = {"int8", "int16", "bfloat16", "float16"};
// Int16 is nearly exact, so a later precision must save this many times as much.
constexpr double kLeastGain = 1.2;
// Of processor time, for the second phase with one precision.
constexpr Seconds kTimeForShares(12);
constexpr size_t kMostSamplesForShares = 8;
constexpr size_t kLeastGroups = 8;
// A precision that takes less than this for all layers need not be measured for each.
constexpr double kSmallShareOfBudget = 1.0 / 3;
// Bisection goes on without a layer that stops it, until the mix uses this share of the budget.
constexpr double kEnoughOfBudget = 0.85;
constexpr int kMostSkipped = 2;

// One layer in one precision.
struct Choice {
  std::string precision;
  double saved_cycles = 0;
  double squared_error = 0;
};

struct Step {
  LayerId layer;
  std::string precision;
  double price;  // The squared error that it adds for each cycle that it saves.
};

// The first so many steps.
struct Prefix {
  size_t count = 0;
  double error = 0;  // As it is predicted.
};

Mix MixAfter(const std::vector<Step>& steps, size_t count) {
  Mix mix;
  for (size_t index = 0; index < count; ++index) mix[steps[index].layer] = steps[index].precision;
  return mix;
}

// Those of subgraphs that run. The error of another signature, or of a branch that is not taken,
// cannot be measured.
class LoweredLayers : public DelegateObserver, public NodeProfiler {
 public:
  explicit LoweredLayers(std::string precision) : precision_(std::move(precision)) {}

  void OnLayerLowered(const TfLiteContext* subgraph, int node_index, std::string_view precision,
                      double saved_cycles) override {
    if (precision == precision_ && saved_cycles > 0)
      savings_[{subgraph, node_index}] = saved_cycles;
  }

  void OnNodeTimed(int subgraph_index, int /*node_index*/,
                   std::chrono::nanoseconds /*duration*/) override {
    have_run_.insert(subgraph_index);
  }

  std::map<LayerId, Choice> In(tflite::Interpreter& interpreter) const {
    std::map<LayerId, Choice> layers;
    for (const int subgraph : have_run_) {
      for (const auto& [layer, cycles] : savings_) {
        if (layer.first != interpreter.subgraph_context(subgraph)) continue;
        layers[{subgraph, layer.second}] = {precision_, cycles};
      }
    }
    return layers;
  }

 private:
  std::string precision_;
  std::map<std::pair<const TfLiteContext*, int>, double> savings_;
  std::set<int> have_run_;
};

// From float32 along the lower convex hull of a layer's choices, so that prices only rise.
void AddSteps(LayerId layer, const std::vector<Choice>& choices, std::vector<Step>& steps) {
  for (Choice at;;) {
    const Choice* next = nullptr;
    double least = 0;
    for (const Choice& choice : choices) {
      if (choice.saved_cycles <= at.saved_cycles) continue;
      const double price =
          (choice.squared_error - at.squared_error) / (choice.saved_cycles - at.saved_cycles);
      if (next != nullptr && price >= least) continue;
      next = &choice;
      least = price;
    }
    if (next == nullptr) return;
    steps.push_back({layer, next->precision, least});
    at = *next;
  }
}

class Search {
 public:
  Search(const ErrorMeter& meter, const Candidate& base, double max_error,
         absl::FunctionRef<void(const std::string&)> progress)
      : meter_(meter), base_(base), max_error_(max_error), progress_(progress) {}

  absl::StatusOr<SearchResult> Run() {
    if (!meter_.obstacle().empty()) return SearchResult{{}, meter_.obstacle()};
    GEARBOX_RETURN_IF_ERROR(RunBaseline());
    for (const char* precision : kPrecisions) GEARBOX_RETURN_IF_ERROR(AddChoices(precision));
    if (choices_.empty()) return SearchResult{{}, why_no_choices_};
    if (meter_.ErrorsOf(baseline_).predicted > max_error_) {
      return SearchResult{{},
                          "even in full precision, it differs from the CPU kernels by too much"};
    }
    GEARBOX_ASSIGN_OR_RETURN(Mix mix, TakeSteps());
    if (mix.empty()) return SearchResult{{}, "none fits the budget with a margin for other inputs"};
    return SearchResult{std::move(mix)};
  }

 private:
  absl::Status RunBaseline() {
    const auto start = ThreadCpuTime();
    GEARBOX_ASSIGN_OR_RETURN(const auto interpreter, meter_.Open(base_));
    const auto opened = ThreadCpuTime();
    GEARBOX_ASSIGN_OR_RETURN(baseline_, meter_.Run(*interpreter, meter_.samples()));
    set_up_ = opened - start;
    one_run_ = Seconds(ThreadCpuTime() - opened) / meter_.samples();
    return absl::OkStatus();
  }

  absl::StatusOr<std::map<LayerId, Choice>> LayersFor(const std::string& precision) const {
    const auto observer = std::make_shared<LoweredLayers>(precision);
    GEARBOX_ASSIGN_OR_RETURN(const auto interpreter,
                             meter_.Open(WithPrecision(base_, precision), observer));
    interpreter->interpreter().SetNodeProfiler(observer.get());
    GEARBOX_RETURN_IF_ERROR(meter_.Run(*interpreter, 1).status());
    return observer->In(interpreter->interpreter());
  }

  absl::Status AddChoices(const std::string& precision) {
    GEARBOX_ASSIGN_OR_RETURN(auto layers, LayersFor(precision));
    for (const auto& [layer, earlier] : choices_) {
      const auto found = layers.find(layer);
      if (found != layers.end() && earlier.back().precision == "int16" &&
          found->second.saved_cycles < kLeastGain * earlier.back().saved_cycles) {
        layers.erase(found);
      }
    }
    if (layers.empty()) return absl::OkStatus();
    progress_(absl::StrCat("measuring the error of ", layers.size(), " layers in ", precision));
    Mix all;
    for (const auto& [layer, choice] : layers) all[layer] = precision;
    GEARBOX_ASSIGN_OR_RETURN(const Results results,
                             meter_.Run(WithMix(base_, all), meter_.samples()));
    // As when the inputs are all zeros or the outputs all NaN, which proves nothing of others.
    const double squared_error = MeanSquareError(results, baseline_);
    if (squared_error == 0) {
      why_no_choices_ = "their precision has no effect on these samples; give typical ones";
      return absl::OkStatus();
    }
    if (meter_.ErrorsOf(results).predicted <= kSmallShareOfBudget * max_error_) {
      ShareOut(squared_error, layers);
    } else {
      GEARBOX_RETURN_IF_ERROR(MeasureShares(layers));
    }
    for (const auto& [layer, choice] : layers) choices_[layer].push_back(choice);
    return absl::OkStatus();
  }

  // A layer that magnifies the errors of a coarser precision will magnify these too.
  void ShareOut(double squared_error, std::map<LayerId, Choice>& layers) const {
    const double even = squared_error / static_cast<double>(layers.size());
    double known_errors = 0;
    double known = 0;
    for (const auto& [layer, coarser] : choices_) {
      if (layers.count(layer) == 0) continue;
      known_errors += coarser.front().squared_error;
      ++known;
    }
    for (auto& [layer, choice] : layers) {
      const auto coarser = choices_.find(layer);
      const bool is_known = coarser != choices_.end() && known_errors > 0;
      choice.squared_error =
          even * (is_known ? coarser->second.front().squared_error * known / known_errors : 1);
    }
  }

  absl::Status MeasureShares(std::map<LayerId, Choice>& layers) const {
    const auto within = [](double wanted, size_t least, size_t most) {
      return wanted > static_cast<double>(most)    ? most
             : wanted > static_cast<double>(least) ? static_cast<size_t>(wanted)
                                                   : std::min(least, most);
    };
    const size_t samples = within((kTimeForShares / layers.size() - set_up_) / one_run_, 1,
                                  std::min(meter_.samples(), kMostSamplesForShares));
    const size_t groups =
        within(kTimeForShares / (set_up_ + one_run_), kLeastGroups, layers.size());
    auto next = layers.begin();
    for (size_t group = 0, done = 0; group < groups; ++group) {
      Mix mix;
      for (; done < layers.size() * (group + 1) / groups; ++done, ++next) {
        mix[next->first] = next->second.precision;
      }
      GEARBOX_ASSIGN_OR_RETURN(const Results results, meter_.Run(WithMix(base_, mix), samples));
      const double each = MeanSquareError(results, baseline_) / static_cast<double>(mix.size());
      for (const auto& [layer, precision] : mix) layers[layer].squared_error = each;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Mix> TakeSteps() const {
    progress_("looking for the fastest mix within the budget");
    std::vector<Step> steps;
    for (const auto& [layer, choices] : choices_) AddSteps(layer, choices, steps);
    std::stable_sort(steps.begin(), steps.end(),
                     [](const Step& a, const Step& b) { return a.price < b.price; });
    Prefix taken;
    for (int skipped = 0; skipped <= kMostSkipped; ++skipped) {
      GEARBOX_ASSIGN_OR_RETURN(taken, Bisect(steps, taken));
      if (taken.count == steps.size() || taken.error > kEnoughOfBudget * max_error_) break;
      // The next step is worse than its estimate, or is very large. Later ones may still fit.
      const auto next = steps.begin() + static_cast<ptrdiff_t>(taken.count);
      const auto is_its = [layer = next->layer](const Step& step) { return step.layer == layer; };
      steps.erase(std::remove_if(next, steps.end(), is_its), steps.end());
    }
    return MixAfter(steps, taken.count);
  }

  absl::StatusOr<Prefix> Bisect(const std::vector<Step>& steps, Prefix fitting) const {
    for (size_t failing = steps.size() + 1; failing - fitting.count > 1;) {
      const size_t count = (fitting.count + failing) / 2;
      GEARBOX_ASSIGN_OR_RETURN(const Errors errors,
                               meter_.Measure(WithMix(base_, MixAfter(steps, count))));
      if (errors.predicted <= max_error_) {
        fitting = {count, errors.predicted};
      } else {
        failing = count;
      }
    }
    return fitting;
  }

  const ErrorMeter& meter_;
  const Candidate& base_;
  const double max_error_;
  const absl::FunctionRef<void(const std::string&)> progress_;

  Results baseline_;
  Seconds set_up_{};
  Seconds one_run_{};
  std::map<LayerId, std::vector<Choice>> choices_;  // The coarsest first.
  const char* why_no_choices_ = "it has no float layer that a lower precision makes faster here";
};

}  // namespace

absl::StatusOr<SearchResult> SearchMix(const ErrorMeter& meter, const Candidate& base,
                                       double max_error,
                                       absl::FunctionRef<void(const std::string&)> progress) {
  return Search(meter, base, max_error, progress).Run();
}

}  // namespace gearbox::budget
