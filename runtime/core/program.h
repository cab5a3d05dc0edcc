#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "base/mapped_file.h"
#include "runtime/c/common.h"
#include "runtime/c/delegate_ptr.h"
#include "runtime/core/memory_block.h"
#include "runtime/core/resources.h"
#include "runtime/core/subgraph.h"
#include "runtime/error_reporter.h"
#include "runtime/node_profiler.h"
#include "runtime/profiler.h"

namespace gearbox::kernels {
class ListItems;
}  // namespace gearbox::kernels

namespace gearbox::core {

struct Signature {
  std::string key;
  int subgraph_index = 0;
  std::map<std::string, uint32_t> inputs;
  std::map<std::string, uint32_t> outputs;
  // A faulty signature has no tensors, and stops only those who ask for it.
  absl::Status fault;
};

// The state behind an Interpreter: its subgraphs, what they share, and what is done to all of them.
class Program {
 public:
  using DelegateCreator = std::function<tflite::TfLiteDelegatePtr(TfLiteContext*)>;

  // Starts with an empty primary subgraph.
  explicit Program(tflite::ErrorReporter* reporter);
  ~Program();

  Subgraph& AddSubgraph();
  Subgraph& primary() const { return *subgraphs_.front(); }
  // Null for a bad index.
  Subgraph* subgraph(int index) const;
  int subgraph_count() const { return static_cast<int>(subgraphs_.size()); }

  // Reports a failure to the app, and gives its public code.
  TfLiteStatus Report(const absl::Status& status) const;
  tflite::ErrorReporter& reporter() const { return *reporter_; }

  // What the app calls on an entry point, the primary subgraph or a signature's.
  absl::Status AllocateTensors(Subgraph& entry);
  absl::Status Invoke(Subgraph& entry);
  bool is_running() const { return is_running_; }

  // Fails if the model's constants have been lost.
  absl::Status CheckModelFile() const;

  // Returns `cause` as a failure with the code kDelegateFailed. Report still tells the app if it
  // was circumstantial.
  absl::Status DelegateFailed(const absl::Status& cause);

  absl::Status ApplyDelegate(TfLiteDelegate* delegate);
  void KeepAlive(std::shared_ptr<TfLiteDelegate> delegate);
  void SetDefaultDelegates(std::vector<DelegateCreator> creators);
  // Does nothing after the first time. A default delegate that fails is left out.
  void ApplyDefaultDelegates();
  // All but Flex.
  absl::Status RemoveAllDelegates();

  // Whether any subgraph has a TensorFlow op for which the app brought no kernel.
  bool NeedsFlex() const;
  // Before any other delegate. Nothing removes it, since its nodes have no other kernels.
  absl::Status ApplyFlex(tflite::TfLiteDelegatePtr delegate);
  const TfLiteDelegate* flex() const { return flex_.get(); }

  // One error that lists each op without a kernel or a delegate, in `entry` and all it calls.
  absl::Status CheckAllOpsCanRun(Subgraph& entry) const;

  absl::Status SetNumThreads(int count);
  void Cancel() { cancel_requested_ = true; }
  bool IsCancelled() const {
    return cancel_requested_.load(std::memory_order_relaxed) ||
           (is_cancelled != nullptr && is_cancelled(cancellation_data));
  }

  // Plain settings and shared state, with no rules among them.
  const MappedFile* model_file = nullptr;  // Null for a model in the app's own memory.
  MemoryBudget budget;
  Resources resources;
  uint64_t resource_charge = 0;                    // The account of `resources` in `budget`.
  std::shared_ptr<kernels::ListItems> list_items;  // Made by the first op on a list of tensors.
  std::vector<Signature> signatures;
  std::map<std::string, std::string_view, std::less<>> metadata;
  std::array<TfLiteExternalContext*, kTfLiteMaxExternalContexts> external_contexts{};
  NodeProfiler* profiler = nullptr;
  tflite::Profiler* event_profiler = nullptr;
  bool (*is_cancelled)(void*) = nullptr;
  void* cancellation_data = nullptr;
  bool allow_buffer_handle_output = false;
  std::string why_no_flex;  // For the error that lists missing ops.

 private:
  absl::Status AllocateWithDefaultDelegates(Subgraph& entry);
  void OfferDefaultDelegate(TfLiteDelegate* delegate);
  absl::Status OfferToSubgraphs(TfLiteDelegate* delegate);
  // Takes delegates off every subgraph, and allocates again those that were allocated.
  absl::Status DropDelegates(const std::function<bool(TfLiteDelegate*)>& should_drop);
  bool IsDefault(const TfLiteDelegate* delegate) const;

  tflite::ErrorReporter* reporter_;
  std::atomic<bool> cancel_requested_{false};
  bool is_running_ = false;
  absl::StatusCode delegate_failure_ = absl::StatusCode::kOk;  // The last cause's code.
  std::vector<DelegateCreator> default_creators_;
  // Default delegates that are on the graph, and those that are off it until the next resize.
  std::vector<TfLiteDelegate*> active_defaults_;
  std::vector<TfLiteDelegate*> paused_defaults_;
  bool defaults_have_worked_ = false;
  // Before the subgraphs, so that delegates outlive their kernels.
  tflite::TfLiteDelegatePtr flex_ = NullDelegate();
  std::vector<tflite::TfLiteDelegatePtr> default_delegates_;
  std::vector<std::shared_ptr<TfLiteDelegate>> owned_delegates_;
  std::vector<std::unique_ptr<Subgraph>> subgraphs_;
};

}  // namespace gearbox::core
