#include "acceleration/isolation/reports.h"

#include "acceleration/execution/report_time.h"

namespace gearbox {
namespace {

using Clock = ReportTime::Clock;
using std::chrono::nanoseconds;

enum class Kind : uint8_t { kNodeTimed, kNodeRefused, kOpTimed, kCacheUsed };

// All kinds have the same fields. The steady clock is one for all processes.
void Write(wire::Writer& out, Kind kind, int subgraph, int node, std::string_view text,
           int64_t number) {
  out.Number(nanoseconds(Clock::now().time_since_epoch()).count());
  out.Number(static_cast<int>(kind));
  out.Number(subgraph);
  out.Number(node);
  out.Text(text);
  out.Number(number);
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
  Write(out_, Kind::kNodeTimed, subgraph_index, node_index, "", duration.count());
}

void ReportRecorder::OnNodeRefused(const TfLiteContext* subgraph, int node_index,
                                   std::string_view reason) {
  Write(out_, Kind::kNodeRefused, IndexOf(subgraph), node_index, reason, 0);
}

void ReportRecorder::OnOpTimed(const TfLiteContext* subgraph, std::string_view op_name,
                               nanoseconds duration) {
  Write(out_, Kind::kOpTimed, IndexOf(subgraph), 0, op_name, duration.count());
}

void ReportRecorder::OnCacheUsed(std::string_view cache, bool hit) {
  Write(out_, Kind::kCacheUsed, 0, 0, cache, hit ? 1 : 0);
}

const TfLiteContext* ReportPlayer::Subgraph(int index) {
  if (std::exchange(needs_subgraphs_, false)) {
    interpreter_ = DelegatedInterpreter::Create(parts_).value_or(nullptr);
  }
  return interpreter_ == nullptr ? nullptr : interpreter_->interpreter().subgraph_context(index);
}

void ReportPlayer::Play(std::string_view reports) {
  DelegateObserver& observer = *parts_.plugin_context.observer;
  for (wire::Reader in(reports); in.has_more();) {
    const ReportTime time{Clock::time_point(nanoseconds(in.Number()))};
    const auto kind = static_cast<Kind>(in.UpTo(static_cast<int>(Kind::kCacheUsed)));
    const int subgraph = in.Int();
    const int node = in.Int();
    const std::string_view text = in.View();
    const int64_t number = in.Number();
    if (kind == Kind::kNodeTimed && parts_.profiler != nullptr) {
      parts_.profiler->OnNodeTimed(subgraph, node, nanoseconds(number));
    }
    if (kind == Kind::kCacheUsed) observer.OnCacheUsed(text, number != 0);
    if (kind != Kind::kNodeRefused && kind != Kind::kOpTimed) continue;
    const TfLiteContext* const context = Subgraph(subgraph);
    if (context == nullptr) continue;
    if (kind == Kind::kNodeRefused) observer.OnNodeRefused(context, node, text);
    if (kind == Kind::kOpTimed) observer.OnOpTimed(context, text, nanoseconds(number));
  }
}

}  // namespace gearbox
