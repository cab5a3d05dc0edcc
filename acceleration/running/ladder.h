#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "acceleration/engine.h"
#include "acceleration/supervisor.h"
#include "acceleration/validation/linked_validator.h"

namespace gearbox {

inline constexpr char kTookNoNode[] = "it took no node of the graph";

struct EntryShapes {
  EntryPoint entry;
  InputShapes shapes;
};
// The entry points that an engine must be ready for. Delegates are applied under the first.
using Layout = std::vector<EntryShapes>;

// A candidate that is set up. Its crash marker covers every call into its engine, teardown too.
struct Rung {
  ~Rung();
  // Gives the failure, if there is one.
  std::optional<Attempt> Allocate(const Layout& layout) const;

  size_t position;
  const Candidate& candidate;
  bool needs_nodes;  // Whether it is a failure if its delegate takes none.
  Supervisor::Marker marker;
  std::unique_ptr<Engine> engine;
};

// Candidates in the order in which to try them. Use it from one thread at a time, Cancel aside.
class Ladder {
 public:
  // Borrows `supervisor` and `parts`. `validator` may be null.
  Ladder(Supervisor& supervisor, const EngineParts& parts, std::vector<Candidate> candidates,
         std::unique_ptr<LinkedValidator> validator);

  // Puts the candidates in order of speed, if the settings ask for that. Before any SetUp.
  void Rank();

  // The first candidate at or after `position` that passes validation and can be set up. Null if
  // there is none, or at the first failure unless `past_failures` or the settings allow going on.
  // The supervisor hears of each failure. `spare` is an unused engine, if the caller has one.
  std::unique_ptr<Rung> SetUp(size_t position, const Layout& layout, bool past_failures,
                              std::unique_ptr<Engine> spare = nullptr);

  // From any thread: SetUp gives up at its next step, now and from now on.
  void Cancel();

 private:
  // Each gives the failure, if there is one.
  std::optional<Attempt> Objection(const Candidate& candidate);
  std::optional<Attempt> Try(Rung& rung, const Layout& layout);

  Supervisor& supervisor_;
  const EngineParts& parts_;
  std::vector<Candidate> candidates_;
  std::unique_ptr<LinkedValidator> validator_;
  std::atomic<bool> cancelled_{false};
};

}  // namespace gearbox
