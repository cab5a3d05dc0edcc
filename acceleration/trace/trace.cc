#include "acceleration/trace/trace.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "acceleration/trace/op_tracer.h"
#include "acceleration/trace/perfetto_file.h"
#include "base/file.h"

namespace gearbox {
namespace {

const char* NameOf(Event::Kind kind) {
  switch (kind) {
    case Event::Kind::kExcluded:
      return "ruled out";
    case Event::Kind::kValidated:
      return "validated";
    case Event::Kind::kFailed:
      return "fell back from";
    case Event::Kind::kSelected:
      return "selected";
    case Event::Kind::kCrashFound:
      return "crash in";
    case Event::Kind::kQuarantined:
      return "quarantined";
    case Event::Kind::kWarning:
      return "warning";
    case Event::Kind::kRolledBack:
      return "rolled back";
  }
  return "event";
}

std::string Title(const char* what, std::string_view candidate) {
  return absl::StrCat(what, candidate.empty() ? "" : " ", candidate);
}

class FileTrace final : public Trace {
 public:
  FileTrace(File file, std::string path) : file_(std::move(file), std::move(path)) {}

  void AddSpan(std::string_view name, Clock::time_point start, Clock::time_point end) override {
    file_.AddSlice("app", name, start, end);
  }

  absl::Status Flush() override { return file_.Flush(); }

  void AddStep(const char* step, std::string_view candidate, std::string_view model,
               Clock::time_point start) override {
    file_.AddSlice("step", Title(step, candidate), start, Clock::now(), {{"model", model}});
  }

  // Events are rare, and may be the last thing that a process does.
  void AddEvent(const Event& event, std::string_view model) override {
    file_.AddInstant("event", Title(NameOf(event.kind), event.candidate),
                     {{"model", model},
                      {"outcome", event.candidate.empty() ? "" : OutcomeName(event.outcome)},
                      {"reason", event.reason}});
    file_.Flush().IgnoreError();
  }

  void AddOpsOf(InterpreterParts& parts) override {
    const auto tracer = std::make_shared<OpTracer>(file_, parts);
    parts.profiler = tracer.get();
    parts.plugin_context.observer = tracer;
    parts.plugin_context.profile_ops = true;
  }

 private:
  PerfettoFile file_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Trace>> Trace::ToFile(const std::string& path) {
  File file = File::Open(path, File::Mode::kOpenOrCreate);
  if (!file || !file.Truncate(0)) return FileError(path, "write");
  return std::make_shared<FileTrace>(std::move(file), path);
}

}  // namespace gearbox
