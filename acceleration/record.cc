#include "acceleration/record.h"

namespace gearbox {

const char* OutcomeName(Outcome outcome) {
  switch (outcome) {
    case Outcome::kOk:
      return "ok";
    case Outcome::kUnavailable:
      return "unavailable";
    case Outcome::kCompilationError:
      return "compilation_error";
    case Outcome::kExecutionError:
      return "execution_error";
    case Outcome::kNoNodes:
      return "no_nodes";
    case Outcome::kWrong:
      return "wrong";
    case Outcome::kCrashed:
      return "crashed";
    case Outcome::kTimedOut:
      return "timed_out";
  }
  return "unknown";
}

}  // namespace gearbox
