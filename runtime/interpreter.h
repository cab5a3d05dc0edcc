#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "runtime/c/common.h"
#include "runtime/c/delegate_ptr.h"
#include "runtime/error_reporter.h"
#include "runtime/node_profiler.h"
#include "runtime/signature_runner.h"
#include "runtime/subgraph.h"
#include "runtime/type_to_tflitetype.h"

namespace gearbox {
class ModelState;
namespace core {
class Program;
}
}  // namespace gearbox

namespace tflite {
inline namespace gearbox_abi {

class Profiler;  // Defined in runtime/profiler.h.

// Runs a graph of operators. Get one from InterpreterBuilder, or build the graph by hand.
//
// Use it from one thread at a time; only Cancel() may be called from another. A call that fails
// tells the ErrorReporter why. Methods without a subgraph index act on the primary subgraph.
// docs/runtime.md has the rules of delegation, and the limits.
class Interpreter {
 public:
  using Ptr = std::unique_ptr<Interpreter>;
  using TfLiteDelegatePtr = tflite::TfLiteDelegatePtr;
  using NodeAndRegistration = std::pair<TfLiteNode, TfLiteRegistration>;

  explicit Interpreter(ErrorReporter* reporter = nullptr);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  // Running.

  // Applies the default delegate if it has not been tried, works out all shapes, gives tensors
  // memory and resets variable tensors. Does nothing if nothing changed since the last call. Data
  // pointers are valid from here until the next resize, delegation or release, except that a
  // dynamic tensor's may be null until a run and may move in each.
  TfLiteStatus AllocateTensors();
  TfLiteStatus Invoke();

  // Needs AllocateTensors afterwards, unless the shape is the current one.
  TfLiteStatus ResizeInputTensor(int tensor_index, const std::vector<int>& dims);
  // The same, but only dimensions that the model marks as free may change.
  TfLiteStatus ResizeInputTensorStrict(int tensor_index, const std::vector<int>& dims);

  // Sets variable tensors to zero, or to their zero point.
  TfLiteStatus ResetVariableTensors();
  // Frees inputs, outputs and working memory until the next AllocateTensors. Variables stay.
  TfLiteStatus ReleaseNonPersistentMemory();

  // Makes a tensor live in the app's memory, which must be aligned to 64 bytes and have 16 readable
  // bytes after `allocation.bytes`. Needs AllocateTensors afterwards, which checks the size.
  TfLiteStatus SetCustomAllocationForTensor(int tensor_index,
                                            const TfLiteCustomAllocation& allocation);

  // For delegates created later, the default one above all. -1 lets them choose; 0 means 1.
  TfLiteStatus SetNumThreads(int num_threads);
  void SetExternalContext(TfLiteExternalContextType type, TfLiteExternalContext* context);
  // The most that tensors may take in all, constants aside. The default is 4 GiB.
  void SetMemoryLimit(size_t bytes);
  // Borrowed; null turns profiling off.
  void SetNodeProfiler(gearbox::NodeProfiler* profiler);
  // The same with LiteRT's interface. An interpreter may have one of each kind.
  void SetProfiler(Profiler* profiler);
  template <typename Derived>
  void SetProfiler(std::unique_ptr<Derived> profiler) {
    SetProfiler(profiler.get());
    owned_profiler_ = std::move(profiler);
  }
  Profiler* GetProfiler() const;
  // Sets `allow_fp32_relax_to_fp16` for custom ops and vendors' delegates. Gearbox's own back ends
  // take their precision from their settings.
  void SetAllowFp16PrecisionForFp32(bool allow);
  bool GetAllowFp16PrecisionForFp32() const;

  // Cancellation takes effect between nodes, and Invoke then returns kTfLiteCancelled.

  // Needs no enabling.
  TfLiteStatus EnableCancellation() { return kTfLiteOk; }
  // Stops the run in progress, if any. Later runs are not affected.
  TfLiteStatus Cancel();
  // `is_cancelled(data)` is asked before each node; null removes it.
  void SetCancellationFunction(void* data, bool (*is_cancelled)(void*));

  // Delegates.

  // Offers every subgraph to a delegate, which must outlive the interpreter unless passed by owner.
  TfLiteStatus ModifyGraphWithDelegate(TfLiteDelegate* delegate);
  template <typename Delegate, typename Deleter>
  TfLiteStatus ModifyGraphWithDelegate(std::unique_ptr<Delegate, Deleter> delegate) {
    return ModifyGraphWithOwnedDelegate(std::shared_ptr<TfLiteDelegate>(std::move(delegate)));
  }

  // Restores the original plan and allocates it. Inputs and variables keep their values. A default
  // delegate that has not been tried yet still will be.
  TfLiteStatus RemoveAllDelegates();
  bool HasDelegates() const;
  bool IsFullyDelegated() const;

  // As Invoke, but if a run with delegates fails, removes them all for good and runs again from the
  // same inputs and variables. Returns kTfLiteDelegateError if that second run succeeds.
  TfLiteStatus InvokeWithCPUFallback();

  // Binds a tensor to a delegate's own buffer, freeing any earlier one.
  TfLiteStatus SetBufferHandle(int tensor_index, TfLiteBufferHandle handle,
                               TfLiteDelegate* delegate);
  TfLiteStatus GetBufferHandle(int tensor_index, TfLiteBufferHandle* handle,
                               TfLiteDelegate** delegate);
  // Copies a stale tensor back from its buffer handle.
  TfLiteStatus EnsureTensorDataIsReadable(int tensor_index);
  // Copies what the app wrote in a tensor to its buffer handle. What nodes write is copied unasked.
  TfLiteStatus CopyTensorToBufferHandle(int tensor_index);
  // When true, Invoke leaves stale outputs in their buffer handles.
  void SetAllowBufferHandleOutput(bool allow);

  // Tensors. Each accessor gives null for a bad index, and the typed ones for another type.

  const std::vector<int>& inputs() const;
  const std::vector<int>& outputs() const;
  const std::vector<int>& variables() const;
  size_t tensors_size() const;
  TfLiteTensor* tensor(int tensor_index) const { return tensor(0, tensor_index); }
  TfLiteTensor* tensor(int subgraph_index, int tensor_index) const;
  TfLiteTensor* input_tensor(size_t position) const;
  TfLiteTensor* output_tensor(size_t position) const;
  const char* GetInputName(int position) const;
  const char* GetOutputName(int position) const;

  template <typename T>
  T* typed_tensor(int tensor_index) const {
    return DataAs<T>(tensor(tensor_index));
  }
  template <typename T>
  T* typed_input_tensor(int position) const {
    return DataAs<T>(input_tensor(position));
  }
  template <typename T>
  T* typed_output_tensor(int position) const {
    return DataAs<T>(output_tensor(position));
  }

  // Signatures.

  std::vector<const std::string*> signature_keys() const;
  // Null for an unknown key. A null key means the first signature, or, for a model without any, the
  // primary subgraph with its tensors' names. Applies the default delegate as AllocateTensors does.
  SignatureRunner* GetSignatureRunner(const char* key);
  // -1 for an unknown key.
  int GetSubgraphIndexFromSignature(const char* key) const;
  // Tensor indices by name; empty for an unknown key.
  const std::map<std::string, uint32_t>& signature_inputs(const char* key) const;
  const std::map<std::string, uint32_t>& signature_outputs(const char* key) const;
  // Null for an unknown name or key.
  TfLiteTensor* input_tensor_by_signature(const char* name, const char* key) const;
  const TfLiteTensor* output_tensor_by_signature(const char* name, const char* key) const;

  // Nodes. Original nodes keep their indices under delegation; a partition is a new node after them
  // whose `delegate` is set and whose `builtin_data` is its TfLiteDelegateParams.

  size_t subgraphs_size() const;
  // Null for a bad index.
  Subgraph* subgraph(int subgraph_index) const;
  Subgraph& primary_subgraph() const { return *subgraph(0); }
  size_t nodes_size() const;
  // Node indices in the order in which they run. Empty for a bad subgraph index.
  const std::vector<int>& execution_plan(int subgraph_index = 0) const;
  const NodeAndRegistration* node_and_registration(int node_index) const {
    return node_and_registration(0, node_index);
  }
  const NodeAndRegistration* node_and_registration(int subgraph_index, int node_index) const;
  // The context that kernels and delegates see for a subgraph.
  const TfLiteContext* subgraph_context(int subgraph_index) const;

  // Building by hand. Not allowed while a static delegate is applied.

  TfLiteStatus AddTensors(int count, int* first_new_index = nullptr);
  TfLiteStatus SetInputs(std::vector<int> inputs);
  TfLiteStatus SetOutputs(std::vector<int> outputs);
  TfLiteStatus SetVariables(std::vector<int> variables);

  // `name` is copied and `buffer` borrowed. A TfLiteQuantization is taken over, even on failure.
  // A TfLiteQuantizationParams counts only for an integer type, and if its scale is above zero.
  TfLiteStatus SetTensorParametersReadOnly(int tensor_index, TfLiteType type, const char* name,
                                           const std::vector<int>& dims,
                                           TfLiteQuantization quantization, const char* buffer,
                                           size_t bytes);
  TfLiteStatus SetTensorParametersReadOnly(int tensor_index, TfLiteType type, const char* name,
                                           const std::vector<int>& dims,
                                           TfLiteQuantizationParams quantization,
                                           const char* buffer, size_t bytes);
  TfLiteStatus SetTensorParametersReadWrite(int tensor_index, TfLiteType type, const char* name,
                                            const std::vector<int>& dims,
                                            TfLiteQuantization quantization,
                                            bool is_variable = false);
  TfLiteStatus SetTensorParametersReadWrite(int tensor_index, TfLiteType type, const char* name,
                                            const std::vector<int>& dims,
                                            TfLiteQuantizationParams quantization,
                                            bool is_variable = false);

  // Appends a node to the plan. `builtin_data` must be from malloc and is taken over, even on
  // failure; `init_data` is borrowed; `registration` is copied.
  TfLiteStatus AddNodeWithParameters(const std::vector<int>& inputs,
                                     const std::vector<int>& outputs, const char* init_data,
                                     size_t init_data_size, void* builtin_data,
                                     const TfLiteRegistration* registration,
                                     int* node_index = nullptr);

  ErrorReporter* error_reporter() const;

 private:
  friend class InterpreterBuilder;
  friend class gearbox::ModelState;

  template <typename T>
  static T* DataAs(const TfLiteTensor* tensor) {
    if (tensor == nullptr || tensor->type != typeToTfLiteType<T>()) return nullptr;
    return static_cast<T*>(tensor->data.data);
  }

  TfLiteStatus ModifyGraphWithOwnedDelegate(std::shared_ptr<TfLiteDelegate> delegate);

  std::shared_ptr<void> owned_profiler_;
  std::unique_ptr<gearbox::core::Program> program_;
  std::map<std::string, std::unique_ptr<SignatureRunner>> signature_runners_;
};

}  // namespace gearbox_abi
}  // namespace tflite
