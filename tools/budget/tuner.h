#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "acceleration/validation/timing.h"
#include "acceleration/validation/verdict_book.h"
#include "tools/budget/error_meter.h"
#include "tools/budget/search.h"

namespace gearbox::budget {

// What an error budget adds to tuning: one more candidate before they are ranked, and a stricter
// test afterwards.
class Tuner {
 public:
  Tuner(ErrorMeter meter, double max_error) : meter_(std::move(meter)), max_error_(max_error) {}

  // Searches under the first candidate of the CPU back end, and gives that one with the mix, if
  // there is any. Mixes from earlier searches leave `candidates`, which end up with one of that
  // back end in full precision.
  absl::StatusOr<std::optional<Candidate>> AddMix(
      std::vector<Candidate>& candidates, absl::FunctionRef<void(const std::string&)> progress);

  // Validation holds a candidate to the budget on the samples. This also fails those that lower
  // precision and leave no margin. It runs only those that have passed, so they will not crash.
  void RequireMargin(std::vector<Assessment>& ranking);

  double max_error() const { return max_error_; }
  size_t samples() const { return meter_.samples(); }
  const SearchResult& search() const { return search_; }
  // Null for a candidate in full precision.
  std::optional<Errors> ErrorsOf(const Candidate& candidate) const;

 private:
  ErrorMeter meter_;
  double max_error_;
  SearchResult search_;
  std::map<std::string, Errors> errors_;  // By candidate.
};

}  // namespace gearbox::budget
