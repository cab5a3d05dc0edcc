#include "acceleration/isolation/reports.h"

#include "acceleration/execution/report_time.h"

namespace gearbox {
namespace {

using Clock = ReportTime::Clock;
using std::chrono::nanoseconds;

enum class Kind : uint8_t { kNodeTimed, kNodeRefused, kOpTimed, kCacheUsed };

// All kinds have the same fields.
struct Report {
  Kind kind;
  int subgraph;
  int node;
  std::string_view text;
  int64_t number;
  // The steady clock is one for all processes.
  int64_t time = nanoseconds(Clock::now().time_since_epoch()).count();
};

void Code(wire::Coder& coder, Report& report) {
  coder.Enum(report.kind, Kind::kCacheUsed);
  coder(report.subgraph, report.node, report.text, report.number, report.time);
  coder.Require(report.node >= 0 && report.number >= 0 && report.time >= 0);
}

}  // namespace

int ReportRecorder::IndexOf(const TfLiteContext* subgraph) const {
  const tflite::Interpreter& interpreter = interpreter_->interpreter();
  for (int index = 0; index < static_cast<int>(interpreter.subgraphs_size()); ++index) {
    if (interpreter.subgraph_context(index) == subgraph) return index;
  }
  return 0;
}

void ReportRecorder::OnNodeTimed(int subgraph_index, int node_index, nanoseconds duration) {
  out_.Write(Report{Kind::kNodeTimed, subgraph_index, node_index, "", duration.count()});
}

void ReportRecorder::OnNodeRefused(const TfLiteContext* subgraph, int node_index,
                                   std::string_view reason) {
  out_.Write(Report{Kind::kNodeRefused, IndexOf(subgraph), node_index, reason, 0});
}

void ReportRecorder::OnOpTimed(const TfLiteContext* subgraph, std::string_view op_name,
                               nanoseconds duration) {
  out_.Write(Report{Kind::kOpTimed, IndexOf(subgraph), 0, op_name, duration.count()});
}

void ReportRecorder::OnCacheUsed(std::string_view cache, bool hit) {
  out_.Write(Report{Kind::kCacheUsed, 0, 0, cache, hit ? 1 : 0});
}

bool PlayReports(std::string_view reports, const InterpreterParts& parts,
                 const tflite::Interpreter& plain) {
  DelegateObserver& observer = *parts.plugin_context.observer;
  for (wire::Reader in(reports); !in.Finished();) {
    Report report = {};
    in(report);
    const auto& [kind, subgraph, node, text, number, nanosecond] = report;
    const TfLiteContext* const context = plain.subgraph_context(subgraph);
    if (in.has_failed() || context == nullptr) return false;
    const ReportTime time{Clock::time_point(nanoseconds(nanosecond))};
    if (kind == Kind::kNodeTimed && parts.profiler != nullptr) {
      parts.profiler->OnNodeTimed(subgraph, node, nanoseconds(number));
    } else if (kind == Kind::kNodeRefused &&
               plain.node_and_registration(subgraph, node) != nullptr) {
      observer.OnNodeRefused(context, node, text);
    } else if (kind == Kind::kOpTimed) {
      observer.OnOpTimed(context, text, nanoseconds(number));
    } else if (kind == Kind::kCacheUsed) {
      observer.OnCacheUsed(text, number != 0);
    }
  }
  return true;
}

}  // namespace gearbox
