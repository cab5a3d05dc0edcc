#include "acceleration/state/suspicion.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"

namespace gearbox {
namespace {

constexpr int kPerDeath = 2;
constexpr int kCondemning = 2 * kPerDeath;

}  // namespace

uint64_t ThisProcess() {
  // Process ids alone repeat, across boots and containers.
  static const auto kFirstAsked = std::chrono::system_clock::now().time_since_epoch().count();
  return Checksum(absl::StrCat(getpid(), " ", kFirstAsked));
}

bool CountDeath(const CrashMarker::Remains& remains, Standing& standing) {
  // Runners and processes that were alive together may have been killed together.
  if (remains.label.deaths_before < standing.deaths) return false;
  ++standing.deaths;
  standing.last_dead = remains.label.process;
  const int wrongly_forgiven = standing.last_forgiven == standing.last_dead ? 1 : 0;
  standing.suspicion = std::min(standing.suspicion, kCondemning) + kPerDeath + wrongly_forgiven;
  if (standing.suspicion >= kCondemning) {
    standing.outcome = Outcome::kCrashed;
    standing.reason = absl::StrCat("the process has repeatedly died inside its delegate, in ",
                                   StageName(remains.stage));
  }
  return true;
}

bool Forgive(uint64_t process, Standing& standing) {
  if (standing.suspicion <= 0 || standing.is_failure() || process == standing.last_dead ||
      process == standing.last_forgiven) {
    return false;
  }
  --standing.suspicion;
  standing.last_forgiven = process;
  return true;
}

}  // namespace gearbox
