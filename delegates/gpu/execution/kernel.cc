// The life of one partition on the device.
//
// Prepare does nothing if the shapes are as before. Otherwise it rewrites the graph, lowers it to a
// plan, allocates buffers, chooses each step's tile, and records the dispatches. After a failure
// the partition is unprepared until Prepare succeeds. Invoke then only queues the upload, the
// recorded commands and the download, which is the only wait.

#include "delegates/gpu/execution/kernel.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "delegates/gpu/device/driver_calls.h"
#include "delegates/gpu/execution/tuner.h"
#include "delegates/gpu/lowering/lowering.h"
#include "delegates/graph/rewrite.h"

namespace gearbox::gpu {
namespace {

constexpr size_t kMaxTuningsInMemory = 64;

}  // namespace

absl::Status Environment::Note(absl::Status status) {
  const int code = TakeLastError();
  if (!status.ok() && code != 0) last_error = code;
  return status;
}

Kernel::Kernel(Environment& environment, Device& device, std::shared_ptr<Queue> queue,
               AppBuffers& app, graph::Partition partition)
    : environment_(environment),
      device_(device),
      queue_(std::move(queue)),
      app_(app),
      folder_(environment.options.cache_folder),
      partition_(std::move(partition)) {}

Kernel::~Kernel() {
  if (may_be_running_ && EnterDriver().ok()) queue_->Finish().IgnoreError();
}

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
  Builder builder(device_.info(), environment_.options);
  for (const graph::Node* node : partition.nodes) {
    LowerNode(*node, builder);
    if (!builder.ok()) return At(absl::StrCat("node ", node->index()), builder.status());
  }
  for (const int output : partition.outputs) builder.Export(partition.graph->value(output));
  GEARBOX_RETURN_IF_ERROR(builder.status());
  return std::move(builder).Finish();
}

absl::Status Kernel::Prepare() {
  GEARBOX_RETURN_IF_ERROR(EnterDriver());
  std::string shapes = DescribeShapes();
  if (shapes == prepared_shapes_) return absl::OkStatus();
  prepared_shapes_.reset();
  if (absl::Status status = Drain(Build()); !status.ok()) {
    constants_.clear();  // Some may not have reached the device.
    return status;
  }
  prepared_shapes_ = std::move(shapes);
  return absl::OkStatus();
}

absl::Status Kernel::Build() {
  if (std::exchange(may_be_running_, false)) GEARBOX_RETURN_IF_ERROR(queue_->Finish());
  commands_.clear();
  labels_.clear();
  memory_.emplace(device_.info(), queue_, app_);
  graph::RewriteOptions rewriting;
  rewriting.has_half_weights = environment_.options.precision != Precision::kFloat;
  // The plan reads its constants from this graph.
  const graph::Partition rewritten = graph::Rewrite(partition_, rewriting);
  GEARBOX_ASSIGN_OR_RETURN(const Plan plan, MakePlan(rewritten));
  GEARBOX_RETURN_IF_ERROR(memory_->Allocate(plan, constants_));

  const Dispatcher dispatcher(device_, *queue_, folder_, *memory_);
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<Choice> choices, Choose(plan, dispatcher));
  std::vector<std::string> new_programs;
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<Dispatch> dispatches,
                           dispatcher.BindAll(plan, choices, new_programs));
  GEARBOX_RETURN_IF_ERROR(Record(dispatches));
  ReportCache("programs", new_programs.empty());
  if (new_programs.empty()) return queue_->Finish();
  GEARBOX_RETURN_IF_ERROR(WarmUp());
  for (const std::string& key : new_programs) device_.StoreProgram(key, folder_);
  folder_.Trim();
  return absl::OkStatus();
}

absl::Status Kernel::Record(const std::vector<Dispatch>& dispatches) {
  if (!environment_.options.profile || environment_.observer == nullptr) {
    GEARBOX_ASSIGN_OR_RETURN(commands_.emplace_back(), queue_->Record(dispatches, false));
    return absl::OkStatus();
  }
  for (const Dispatch& dispatch : dispatches) {
    GEARBOX_ASSIGN_OR_RETURN(commands_.emplace_back(), queue_->Record({&dispatch, 1}, true));
    std::string& label = labels_.emplace_back(dispatch.label());
    if (dispatch.step->flops != 0) absl::StrAppend(&label, " (", dispatch.step->flops, " flop)");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Choice>> Kernel::Choose(const Plan& plan, const Dispatcher& dispatcher) {
  if (!environment_.options.tune) return std::vector<Choice>(plan.steps.size());
  const std::string key = device_.KeyFor(DescribeForTuning(plan));
  if (tunings_.size() >= kMaxTuningsInMemory) tunings_.clear();
  std::string& stored = tunings_[key];
  if (stored.empty()) stored = folder_.Read(CacheFolder::kTuning, key).value_or("");
  std::optional<std::vector<Choice>> known = DecodeChoices(stored, plan);
  ReportCache("tuning", known.has_value());
  if (known) return *std::move(known);

  GEARBOX_RETURN_IF_ERROR(memory_->ClearInputs());
  GEARBOX_ASSIGN_OR_RETURN(std::vector<Choice> choices, Tune(plan, dispatcher));
  GEARBOX_RETURN_IF_ERROR(memory_->ClearFault());
  stored = EncodeChoices(choices);
  folder_.Write(CacheFolder::kTuning, key, stored);
  folder_.Trim();
  return choices;
}

// Some drivers finish compiling a kernel only at its first launch. That should neither delay the
// first real run nor be missing from the stored binary.
absl::Status Kernel::WarmUp() {
  GEARBOX_RETURN_IF_ERROR(memory_->ClearInputs());
  for (const auto& commands : commands_) GEARBOX_RETURN_IF_ERROR(commands->Submit());
  GEARBOX_RETURN_IF_ERROR(queue_->Finish());
  return memory_->ClearFault();
}

void Kernel::ReportCache(const char* cache, bool hit) const {
  if (environment_.observer != nullptr && !folder_.path().empty()) {
    environment_.observer->OnCacheUsed(cache, hit);
  }
}

absl::Status Kernel::Invoke() {
  GEARBOX_RETURN_IF_ERROR(EnterDriver());
  if (!prepared_shapes_) return Invalid("the partition is not prepared");
  return Drain(Run());
}

absl::Status Kernel::Run() {
  TfLiteContext* host = partition_.graph->context();
  GEARBOX_RETURN_IF_ERROR(memory_->Upload(host->tensors));
  if (labels_.empty()) GEARBOX_RETURN_IF_ERROR(commands_.front()->Submit());
  for (size_t index = 0; index < labels_.size(); ++index) {
    GEARBOX_ASSIGN_OR_RETURN(const auto time, commands_[index]->Time());
    environment_.observer->OnOpTimed(host, labels_[index], time);
  }
  GEARBOX_ASSIGN_OR_RETURN(const bool has_waited, memory_->Download(host->tensors));
  may_be_running_ = !has_waited;
  return absl::OkStatus();
}

// After a failure the queue may still read the host's tensors, which the host is about to move.
absl::Status Kernel::Drain(absl::Status status) {
  status = environment_.Note(std::move(status));
  if (!status.ok()) queue_->Finish().IgnoreError();
  return At(device_.api(), status);
}

}  // namespace gearbox::gpu
