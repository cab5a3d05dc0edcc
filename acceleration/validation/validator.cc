#include "acceleration/validation/validator.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "base/mapped_file.h"
#include "base/status_macros.h"
#include "base/thread.h"

namespace gearbox {
namespace {

using Clock = ValidationWait::Clock;

// What is left of 30 s is for setting the next candidate up.
constexpr std::chrono::seconds kLongestWait(27);
// After abandoned attempts, a step that takes this long is not waited for.
constexpr std::chrono::seconds kLongestStep(1);
constexpr std::chrono::milliseconds kLookInterval(50);

}  // namespace

struct Validator::Task {
  std::unique_ptr<Assessor> assessor;
  std::vector<Assessment> result;
  bool is_done = false;
  Thread thread;  // Last, so that it is joined first.
};

struct Validator::Tasks {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_cancelled = false;
  std::unique_ptr<Assessor> spare;
  std::map<std::string, std::shared_ptr<Task>> by_key;  // Last, since their threads use the rest.
};

Validator::Validator(LaunchContext& launch, const ValidationOptions& options,
                     std::string sampled_signature)
    : launch_(launch),
      book_(launch, options, std::move(sampled_signature)),
      tasks_(std::make_unique<PerProcess<Tasks>>()) {}

Validator::~Validator() { Cancel(); }

// A forked child has none of the threads, and the validation children are its parent's.
Validator::Tasks& Validator::tasks() { return tasks_->get(); }

ValidationWait Validator::DefaultWait() const {
  return {book_.plan().timeout ? Clock::time_point::max() : Clock::now() + kLongestWait};
}

void Validator::Cancel() {
  Tasks& all = tasks();
  const std::lock_guard lock(all.mutex);
  all.is_cancelled = true;
  for (const auto& [key, task] : all.by_key) task->assessor->Cancel();
  all.changed.notify_all();
}

void Validator::ReleaseReference() {
  Tasks& all = tasks();
  const std::lock_guard lock(all.mutex);
  all.spare.reset();
  // A task that nobody waited for has stored its result.
  for (auto task = all.by_key.begin(); task != all.by_key.end();) {
    task = task->second->is_done ? all.by_key.erase(task) : std::next(task);
  }
}

absl::StatusOr<std::unique_ptr<Assessor>> Validator::TakeAssessor(ReferenceSource& source,
                                                                  const EntryShapes& graph) {
  std::unique_ptr<Assessor>& spare = tasks().spare;
  if (spare != nullptr && spare->IsFor(graph)) return std::move(spare);
  GEARBOX_ASSIGN_OR_RETURN(ReferenceModel model, source.ReferenceFor(graph));
  return std::make_unique<Assessor>(launch_, book_, graph, std::move(model));
}

absl::StatusOr<std::shared_ptr<Validator::Task>> Validator::Await(
    const std::string& key, ReferenceSource& source, const EntryShapes& graph,
    const ValidationWait& wait, bool was_abandoned,
    std::function<std::vector<Assessment>(Assessor&)> work) {
  MappedFile::LateListening::End();
  Tasks& all = tasks();
  std::unique_lock lock(all.mutex);
  if (all.is_cancelled) return nullptr;
  if (all.by_key.count(key) == 0) {
    if (Clock::now() >= wait.deadline) return nullptr;
    auto fresh = std::make_shared<Task>();
    GEARBOX_ASSIGN_OR_RETURN(fresh->assessor, TakeAssessor(source, graph));
    const bool has_started = fresh->thread.Start([&all, &task = *fresh, work = std::move(work)] {
      task.result = work(*task.assessor);
      const std::lock_guard done(all.mutex);
      task.is_done = true;
      all.changed.notify_all();
    });
    if (!has_started) return OverLimit("no thread could be started");
    all.by_key[key] = std::move(fresh);
  }
  std::shared_ptr<Task> task = all.by_key[key];
  while (!task->is_done && !all.is_cancelled) {
    if (Clock::now() >= wait.deadline) return nullptr;
    if (was_abandoned && task->assessor->StalledFor() > kLongestStep) return nullptr;
    all.changed.wait_for(lock, kLookInterval);
  }
  if (all.is_cancelled) return nullptr;
  // Another thread may have waited for it too.
  if (task->assessor != nullptr) {
    all.spare = std::move(task->assessor);
    all.by_key.erase(key);
  }
  return task;
}

std::optional<Verdict> Validator::Check(const Candidate& candidate, ReferenceSource& source,
                                        const EntryShapes& graph, const ValidationWait& wait) {
  if (std::optional<Verdict> known = book_.Recall(candidate, graph)) return known;
  if (Clock::now() >= wait.deadline) return std::nullopt;
  const bool was_abandoned = !wait.is_patient && book_.WasAbandoned(candidate, graph) &&
                             !(wait.is_last_resort && book_.TakeAnotherChance(candidate, graph));
  const absl::StatusOr<std::shared_ptr<Task>> task =
      Await(book_.PassKey(candidate, graph), source, graph, wait, was_abandoned,
            [&candidate](Assessor& assessor) {
              return std::vector<Assessment>{{&candidate, assessor.Validate(candidate)}};
            });
  if (absl::IsUnimplemented(task.status())) {
    launch_.log().Warn(absl::StrCat("validation is not possible: ", task.status().message()));
    return Verdict{candidate.name};
  }
  if (!task.ok()) {
    return Verdict{candidate.name, Outcome::kUnavailable,
                   absl::StrCat("it cannot be validated: ", task.status().message())};
  }
  if (*task != nullptr) return (*task)->result.front().verdict;
  // The next launch need not wait as long again to learn the same.
  if (Clock::now() >= wait.deadline) book_.NoteAbandoned(candidate, graph);
  return std::nullopt;
}

std::optional<std::vector<Assessment>> Validator::Rank(
    const std::vector<const Candidate*>& candidates, ReferenceSource& source,
    const EntryShapes& graph, const ValidationWait& wait, Effort effort) {
  if (effort != Effort::kMeasureAfresh) {
    std::vector<Assessment> known = book_.RecallAssessments(candidates, graph);
    if (effort == Effort::kRecallOnly || book_.IsComplete(known)) {
      return InOrder(known, plan().expected_runs);
    }
  }
  if (Clock::now() >= wait.deadline) return std::nullopt;
  const auto was_abandoned = [&](const Candidate* one) { return book_.WasAbandoned(*one, graph); };
  const absl::StatusOr<std::shared_ptr<Task>> task = Await(
      "timing", source, graph, wait,
      !wait.is_patient && std::any_of(candidates.begin(), candidates.end(), was_abandoned),
      [candidates, effort](Assessor& assessor) { return assessor.Assess(candidates, effort); });
  if (!task.ok()) {
    launch_.log().Warn(absl::StrCat("the candidates were not timed: ", task.status().message()));
    return book_.RecallAssessments(candidates, graph);
  }
  if (*task != nullptr) return InOrder((*task)->result, plan().expected_runs);
  if (Clock::now() >= wait.deadline) book_.NoteAbandoned(*candidates.front(), graph);
  return std::nullopt;
}

absl::StatusOr<TrialResult> Validator::Test(const Candidate& candidate, ReferenceSource& source,
                                            const EntryShapes& graph) {
  Tasks& all = tasks();
  const std::lock_guard lock(all.mutex);
  GEARBOX_ASSIGN_OR_RETURN(all.spare, TakeAssessor(source, graph));
  return all.spare->Test(candidate);
}

}  // namespace gearbox
