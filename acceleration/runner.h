// Runs a model on the best back end that works on this device, as its settings say:
//
//   auto runner = gearbox::Runner::Open("model.tflite", settings);
//   if (!runner.ok()) return runner.status();
//   std::copy(pixels.begin(), pixels.end(), (*runner)->typed_input<float>(0));
//   if (absl::Status status = (*runner)->Run(); !status.ok()) return status;
//   const float* scores = (*runner)->typed_output<float>(0);
//
// docs/runner.md has the rules of fallback.

#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "acceleration/experiments/metric.h"
#include "acceleration/model_variants.h"
#include "acceleration/record.h"
#include "acceleration/service_options.h"
#include "acceleration/updates/options.h"
#include "acceleration/validation/options.h"
#include "configuration/plugin_context.h"
#include "configuration/settings.h"
#include "runtime/c/tensor.h"
#include "runtime/model.h"
#include "runtime/node_profiler.h"
#include "runtime/op_resolver.h"
#include "runtime/type_to_tflitetype.h"

namespace gearbox {

class IoBindings;
class RunnerCore;

// A bound buffer is used in place if it starts at a multiple of the first, and its capacity exceeds
// the tensor's size by the second. Kernels may read those spare bytes, and never write them.
inline constexpr size_t kBufferAlignment = 16;
inline constexpr size_t kBufferPadding = 64;

// Fields may be added.
struct RunnerOptions : ServiceOptions {
  // What the runner's own inputs and outputs belong to. Empty for the primary subgraph.
  std::string signature;
  // By position, in place of the model's. This spares the back end a resize.
  std::map<size_t, std::vector<int>> input_shapes;
  // These beat the built-in kernels.
  tflite::MutableOpResolver custom_ops;
  ValidationOptions validation;
  // What a policy's conditions see as "model.name". It also says which model a stored replacement
  // of the settings belongs to. Without it a model is known by its ops and shapes, so name models
  // that differ only in their weights, and one whose structure an update may change.
  std::string model_name;
  // Other files that the policy may run in place of the model. It chooses when the runner opens.
  ModelVariants model_variants;

  // To hear why nodes were refused, and with `profile_ops` how long each step in a delegate took.
  std::shared_ptr<DelegateObserver> observer;
  bool profile_ops = false;
  // Must outlive the runner.
  NodeProfiler* profiler = nullptr;

  UpdateOptions updates;

  // How long a run should take, such as its share of a frame. If this is positive, each run's time
  // is reported to Android's performance hints, where the system has them.
  std::chrono::nanoseconds target_run_time{0};
  // Gives what only the app can learn of "gearbox.thermal_status", "gearbox.power_saving",
  // "gearbox.on_battery" and "gearbox.battery_percent". It beats what Gearbox reads, and gets the
  // same hysteresis. It is called on any thread if the policy tests one of them, and must not call
  // into the runner.
  std::function<DeviceFacts()> read_power_state;
  // While runs go on, those variables are read again after this long.
  std::chrono::milliseconds power_state_period{2000};
};

// Fields may be added.
struct RunOptions {
  // The run is stopped if it is still computing then, and gives kDeadlineExceeded.
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
};

// How one of an entry's tensors is held. Fields may be added.
struct TensorStorage {
  // Keeps the tensor's present data allocated, even if it moves or the runner is closed. Null for
  // strings and for a bound buffer.
  std::shared_ptr<const void> owner;
  bool is_carried = false;
  // It is an output whose shape depends on the inputs' values. Known after Allocate.
  bool is_dynamic = false;
};

// One way into a model: its primary subgraph, or a signature.
//
// Its tensors belong to the runner, and not to a back end. A TfLiteTensor keeps its address for the
// runner's life. So does its data, unless a resize or a dynamic shape makes it grow, or it holds
// strings, or is carried over, or the app binds a buffer to it. Inputs keep their values from run
// to run.
class Entry {
 public:
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;

  // In the model's order; a signature's are in alphabetical order.
  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;

  // Null if there is none. A name may be a signature's or the tensor's own.
  TfLiteTensor* input(size_t position) const;
  TfLiteTensor* input(std::string_view name) const;
  const TfLiteTensor* output(size_t position) const;
  const TfLiteTensor* output(std::string_view name) const;

  // Null for another type too. `which` is a position or a name.
  template <typename T, typename Which>
  T* typed_input(const Which& which) const {
    return DataAs<T>(input(which));
  }
  template <typename T, typename Which>
  const T* typed_output(const Which& which) const {
    return DataAs<T>(output(which));
  }

  // For string tensors: one value for each element. The views last until the next run.
  absl::Status SetStrings(size_t input_position, const std::vector<std::string_view>& values);
  absl::StatusOr<std::vector<std::string_view>> GetStrings(size_t output_position) const;

  // Makes the app's buffer the tensor's data, whichever back end runs, until the next such call.
  // Null goes back to the runner's own memory. No values move, and nothing is set up again, so
  // buffers may be swapped for each frame. An input's buffer is never written.
  //
  // It must be aligned for the tensor's type, and hold `capacity` bytes, which is at least the
  // tensor's size. Unless it also meets kBufferAlignment and kBufferPadding, each run copies it. A
  // run fails if an output overlaps another tensor, or if a tensor has outgrown its buffer; such an
  // output's values are then in the runner's own memory. Strings, variables and what is carried
  // over cannot be bound, and CarryOver ends a binding.
  absl::Status BindInput(size_t position, const void* buffer, size_t capacity);
  absl::Status BindInput(std::string_view name, const void* buffer, size_t capacity);
  absl::Status BindOutput(size_t position, void* buffer, size_t capacity);
  absl::Status BindOutput(std::string_view name, void* buffer, size_t capacity);
  // Empty for a tensor that is not this entry's.
  TensorStorage storage(const TfLiteTensor* tensor) const;

  // The input has its new size at once, and is to be filled again. The outputs follow at the next
  // Allocate or Run, which also resets variable tensors.
  absl::Status ResizeInput(size_t position, const std::vector<int>& dims);
  absl::Status ResizeInput(std::string_view name, const std::vector<int>& dims);

  // From now on, each run that succeeds gives this output's value to an input of `to`, which is
  // this entry or another of the same runner. The two become one tensor, together with all that
  // either was joined to before. It starts as zeros, and the app may read and write it between
  // runs. Look its data up afresh after each run, since two buffers may take turns. A cache that
  // the model updates in part is updated in place.
  //
  // They must have one type and quantisation, and one shape except where the input's is free.
  absl::Status CarryOver(size_t output, Entry& to, size_t input);
  absl::Status CarryOver(std::string_view output, Entry& to, std::string_view input);

  // Prepares the back end for new shapes, which Run would otherwise do.
  absl::Status Allocate();
  // If the back end fails and the settings allow it, the same call gives the next one's answer.
  // After an error the runner can still be used, with other inputs or shapes.
  absl::Status Run();
  // The same, but it can always be stopped, by its deadline or by Cancel. A run that is stopped
  // leaves the outputs unspecified and the model's state as it was, and the back end stays in use.
  // For that, a model with variables has them copied first. A run that ends before it notices gives
  // its answer as usual.
  absl::Status Run(const RunOptions& options);
  // Starts such a run on a thread of the runner's, and returns. Unless this gives an error, `done`
  // is called once on that thread, with the run's status.
  //
  // Leave the tensors and the bound buffers alone until then. Meanwhile, calls that are for one
  // thread at a time wait until `done` has returned, and so does the next RunAsync. `done` itself
  // may use the runner, close it, or ask for one more run, which begins when it returns.
  absl::Status RunAsync(std::function<void(absl::Status)> done, const RunOptions& options = {});

 private:
  friend class Runner;

  Entry(RunnerCore& core, IoBindings& bindings) : core_(core), bindings_(bindings) {}

  template <typename T>
  static T* DataAs(const TfLiteTensor* tensor) {
    if (tensor == nullptr || tensor->type != tflite::typeToTfLiteType<T>()) return nullptr;
    return static_cast<T*>(tensor->data.data);
  }

  RunnerCore& core_;
  IoBindings& bindings_;
};

// Use a runner and its entries from one thread at a time, which need not be the same one.
// Cancel, TrimMemory, UpdateAttributes, ReplaceSettings, LogMetric and record may be called from
// any thread, during a run too. Runners may share a model and a state folder. To share threads and
// memory as well, open them through a Service.
//
// A forked child may go on using a runner, on XNNPACK and the CPU kernels only, and may close it.
class Runner final : public Entry {
 public:
  // `settings` may be a TFLiteSettings, a ComputeSettings or a Policy. If ReplaceSettings or
  // StoreUpdate has stored an update of them for this model, that is used.
  static absl::StatusOr<std::unique_ptr<Runner>> Open(const std::string& model_path,
                                                      const Settings& settings = {},
                                                      RunnerOptions options = {});
  static absl::StatusOr<std::unique_ptr<Runner>> Open(
      std::shared_ptr<const tflite::FlatBufferModel> model, const Settings& settings = {},
      RunnerOptions options = {});
  // Cancels an asynchronous run, and waits for its callback.
  ~Runner();

  // In the model's order.
  std::vector<std::string> signature_keys() const;
  // Another entry of the same model, with the same back end and variables. It lives as long as the
  // runner.
  absl::StatusOr<Entry*> Signature(const std::string& key);

  // CarryOver for a language model: joins the outputs and inputs of all signatures that have one
  // name, type and shape, in entries that are opened later too. Gives the number of such tensors,
  // and fails if there are none.
  absl::StatusOr<size_t> CarryOverByName();

  // Returns the model's variables to what they were before its first run, and what is carried over
  // to zeros.
  void ResetState();

  // Sets the model up under other settings, and changes over between two runs, with its tensors
  // and state. They are kept in the state folder for later launches of this model. An error says
  // why they are refused, and the present settings stay. docs/updates.md has the rules.
  absl::Status ReplaceSettings(const Settings& settings);

  // Sets these variables of the policy's conditions, or removes those whose value is empty. If that
  // changes which rules apply, this call sets up the new choice while runs go on, and changes over
  // between two of them. Nothing stored is changed. If no candidate can be set up, it gives the
  // reason and the present one stays.
  absl::Status UpdateAttributes(const std::map<std::string, std::string>& changes);

  // Waits until no asynchronous run or callback is left. In a callback it returns at once.
  void Wait();
  // Stops the runs that have been asked for so far, which then give kCancelled. It does not wait.
  // Run() without options is stopped only if the model has no variables and carries nothing over.
  void Cancel();

  // Frees working memory, as an app should in the background. Tensors, state, verdicts and packed
  // weights stay, and the next run makes the rest again. It waits for a run in progress.
  absl::Status TrimMemory();

  // If a better candidate is being validated or set up in the background, waits until it is in use.
  // The temperature and the power supply are read afresh first, if the policy tests them.
  void Settle();

  // Adds a value to the events of the experiments that this runner takes part in, if any. It makes
  // no system call. Fails for a faulty name, a 17th metric, or a value that is not within ±1e15.
  absl::Status LogMetric(const Metric& metric, double value);

  // The decision under the present settings, and what has come of it.
  DecisionRecord record() const;

 private:
  friend class Service;

  explicit Runner(std::unique_ptr<RunnerCore> core);
  // `service` may be null.
  static absl::StatusOr<std::unique_ptr<Runner>> Create(std::shared_ptr<SharedResources> service,
                                                        const std::string& model_path,
                                                        const Settings& settings,
                                                        RunnerOptions options);
  static absl::StatusOr<std::unique_ptr<Runner>> Create(
      std::shared_ptr<SharedResources> service,
      std::shared_ptr<const tflite::FlatBufferModel> model, const Settings& settings,
      RunnerOptions options);

  std::unique_ptr<RunnerCore> owned_core_;
  std::map<std::string, std::unique_ptr<Entry>> signatures_;
  std::shared_ptr<void> membership_;  // Of its service. It ends before the rest is torn down.
};

}  // namespace gearbox
