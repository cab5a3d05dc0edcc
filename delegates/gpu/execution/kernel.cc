// The life of one partition on the device.
//
// Prepare does nothing if the shapes are as before. Otherwise it rewrites the graph, lowers it to a
// plan, allocates buffers, chooses each step's tile, and sets every kernel's arguments. After a
// failure the partition is unprepared until Prepare succeeds. Invoke then only queues the upload,
// the kernels and the download. The queue runs in order, so no events are needed, and the download
// is the only wait.

#include "delegates/gpu/execution/kernel.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "delegates/gpu/execution/tuner.h"
#include "delegates/gpu/lowering/lowering.h"
#include "delegates/graph/rewrite.h"

namespace gearbox::gpu {
namespace {

constexpr size_t kFlushInterval = 16;
constexpr size_t kMaxTuningsInMemory = 64;

}  // namespace

absl::Status Environment::Note(absl::Status status) {
  const cl_int code = cl::TakeLastError();
  if (!status.ok() && code != CL_SUCCESS) last_error = code;
  return status;
}

Kernel::Kernel(Environment& environment, const Queue& queue, graph::Partition partition)
    : environment_(environment),
      context_(*queue.context),
      queue_(queue.handle.get()),
      folder_(environment.options.cache_folder),
      partition_(std::move(partition)) {}

// Everything that a plan depends on and that the host may change.
std::string Kernel::DescribeShapes() const {
  std::string text;
  for (const int index : partition_.inputs) {
    const graph::Value input = partition_.graph->value(index);
    absl::StrAppend(&text, input.shape());
    if (input.is_known_early() && input.bytes() > 0) text.append(input.data<char>(), input.bytes());
  }
  for (const graph::Node* node : partition_.nodes) absl::StrAppend(&text, node->output().shape());
  return text;
}

absl::StatusOr<Plan> Kernel::MakePlan(const graph::Partition& partition) const {
  Builder builder(context_.info(), environment_.options);
  for (const graph::Node* node : partition.nodes) {
    LowerNode(*node, builder);
    if (!builder.ok()) return At(absl::StrCat("node ", node->index()), builder.status());
  }
  for (const int output : partition.outputs) builder.Export(partition.graph->value(output));
  GEARBOX_RETURN_IF_ERROR(builder.status());
  return std::move(builder).Finish();
}

absl::Status Kernel::Prepare() {
  GEARBOX_RETURN_IF_ERROR(cl::EnterDriver());
  std::string shapes = DescribeShapes();
  if (shapes == prepared_shapes_) return absl::OkStatus();
  prepared_shapes_.reset();
  GEARBOX_RETURN_IF_ERROR(Drain(Build()));
  prepared_shapes_ = std::move(shapes);
  return absl::OkStatus();
}

absl::Status Kernel::Build() {
  dispatches_.clear();
  labels_.clear();
  memory_.emplace(context_, queue_);
  dispatcher_.emplace(context_, queue_, folder_, *memory_);
  graph::RewriteOptions rewriting;
  rewriting.has_half_weights = environment_.options.precision != Precision::kFloat;
  // The plan reads its constants from this graph.
  const graph::Partition rewritten = graph::Rewrite(partition_, rewriting);
  GEARBOX_ASSIGN_OR_RETURN(const Plan plan, MakePlan(rewritten));
  GEARBOX_RETURN_IF_ERROR(memory_->Allocate(plan, constants_));

  bool was_compiled = false;
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<Choice> choices, Choose(plan));
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const Step& step = plan.steps[index];
    absl::StatusOr<Dispatch> dispatch = dispatcher_->Bind(step, choices[index]);
    if (!dispatch.ok()) return At(step.label, dispatch.status());
    const cl::Context::Kernel& kernel = dispatches_.emplace_back(*std::move(dispatch)).kernel;
    was_compiled |= kernel.was_compiled || context_.NeedsStoring(kernel.program_key, folder_);
    labels_.push_back(step.flops == 0 ? step.label
                                      : absl::StrCat(step.label, " (", step.flops, " flop)"));
  }
  ReportCache("programs", !was_compiled);
  if (!was_compiled) return absl::OkStatus();
  GEARBOX_RETURN_IF_ERROR(WarmUp());
  for (const Dispatch& dispatch : dispatches_) {
    context_.StoreProgram(dispatch.kernel.program_key, folder_);
  }
  folder_.Trim();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Choice>> Kernel::Choose(const Plan& plan) {
  if (!environment_.options.tune) return std::vector<Choice>(plan.steps.size());
  const std::string key = context_.KeyFor(DescribeForTuning(plan));
  if (tunings_.size() >= kMaxTuningsInMemory) tunings_.clear();
  std::string& stored = tunings_[key];
  if (stored.empty()) stored = folder_.Read(cl::CacheFolder::kTuning, key).value_or("");
  std::optional<std::vector<Choice>> known = DecodeChoices(stored, plan);
  ReportCache("tuning", known.has_value());
  if (known) return *std::move(known);

  GEARBOX_RETURN_IF_ERROR(memory_->ClearInputs());
  GEARBOX_ASSIGN_OR_RETURN(std::vector<Choice> choices, Tune(plan, *dispatcher_));
  GEARBOX_RETURN_IF_ERROR(memory_->ClearFault());
  stored = EncodeChoices(choices);
  folder_.Write(cl::CacheFolder::kTuning, key, stored);
  folder_.Trim();
  return choices;
}

// Some drivers finish compiling a kernel only at its first launch. That should neither delay the
// first real run nor be missing from the stored binary.
absl::Status Kernel::WarmUp() {
  GEARBOX_RETURN_IF_ERROR(memory_->ClearInputs());
  for (size_t index = 0; index < dispatches_.size(); ++index) {
    GEARBOX_RETURN_IF_ERROR(At(labels_[index], dispatcher_->Enqueue(dispatches_[index])));
  }
  GEARBOX_RETURN_IF_ERROR(dispatcher_->Finish());
  return memory_->ClearFault();
}

void Kernel::ReportCache(const char* cache, bool hit) const {
  if (environment_.observer != nullptr && !folder_.path().empty()) {
    environment_.observer->OnCacheUsed(cache, hit);
  }
}

absl::Status Kernel::Invoke() {
  GEARBOX_RETURN_IF_ERROR(cl::EnterDriver());
  if (!prepared_shapes_) return Invalid("the partition is not prepared");
  return Drain(Run());
}

absl::Status Kernel::Run() {
  TfLiteContext* host = partition_.graph->context();
  const bool is_profiled = environment_.options.profile && environment_.observer != nullptr;
  GEARBOX_RETURN_IF_ERROR(memory_->Upload(host->tensors));
  for (size_t index = 0; index < dispatches_.size(); ++index) {
    if (!is_profiled) {
      GEARBOX_RETURN_IF_ERROR(At(labels_[index], dispatcher_->Enqueue(dispatches_[index])));
      // A driver may hold commands back until a flush, while the device idles.
      if (index % kFlushInterval == 0 && index + 1 < dispatches_.size()) {
        GEARBOX_RETURN_IF_ERROR(cl::Check(context_.api().Flush(queue_), "clFlush"));
      }
      continue;
    }
    GEARBOX_ASSIGN_OR_RETURN(const auto time, dispatcher_->Time(dispatches_[index]));
    environment_.observer->OnOpTimed(host, labels_[index], time);
  }
  return memory_->Download(host->tensors);
}

// After a failure the queue may still read the host's tensors, which the host is about to move.
absl::Status Kernel::Drain(absl::Status status) {
  if (!status.ok()) context_.api().Finish(queue_);
  return At("OpenCL", environment_.Note(std::move(status)));
}

}  // namespace gearbox::gpu
