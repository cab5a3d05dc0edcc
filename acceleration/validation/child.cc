#include "acceleration/validation/child.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "acceleration/isolation/child_executor.h"
#include "acceleration/isolation/connection.h"
#include "acceleration/isolation/shared_server.h"
#include "base/fatal_signals.h"
#include "base/shared_memory.h"
#include "base/shortage.h"
#include "base/status_macros.h"
#include "runtime/kernels/linked_kernels.h"
#include "schema/model_generated.h"

namespace gearbox {
namespace {

absl::Status CheckEquipment(const protocol::Job& job, const tflite::OpResolver& resolver) {
  const std::vector<std::string> plugins = PluginRegistry::Global().Names();
  for (const std::string& plugin : job.plugins) {
    if (!std::binary_search(plugins.begin(), plugins.end(), plugin)) {
      return Unavailable("the child program lacks the plugin '", plugin, "'");
    }
  }
  for (const protocol::Op& op : job.ops) {
    if (protocol::HasKernel(resolver, op)) continue;
    const char* kind = op.code == tflite::BuiltinOperator_CUSTOM ? "custom op" : "kernel";
    return Unavailable("the child program lacks the ", kind, " '", op.name, "'");
  }
  return absl::OkStatus();
}

// An app may link its provider of Flex, and the child program not.
absl::Status CheckFlex(const InterpreterParts& parts) {
  const auto* codes = parts.model->GetModel()->operator_codes();
  const auto needs_flex = [&parts](const tflite::OperatorCode* code) {
    const char* name = flatbuffers::GetCstring(code->custom_code());
    return std::strncmp(name, "Flex", 4) == 0 &&
           parts.resolver->FindOp(name, code->version()) == nullptr;
  };
  if (codes == nullptr || std::none_of(codes->begin(), codes->end(), needs_flex)) {
    return absl::OkStatus();
  }
  const absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> interpreter =
      DelegatedInterpreter::Create(parts);
  if (!interpreter.ok() || (*interpreter)->interpreter().HasDelegates()) return absl::OkStatus();
  return Unavailable("the child program lacks the Flex delegate");
}

// So that the parent does not take a shortage for the candidate's crash.
void ExitOnShortage() {
  static constexpr FatalSignalObserver kObserver = {[](const FatalSignal& signal) -> void* {
                                                      if (IsShortage(signal.error))
                                                        std::_Exit(protocol::kShortageExitCode);
                                                      return nullptr;
                                                    },
                                                    [](void* /*note*/) {}};
  ObserveFatalSignals(kObserver);
}

absl::Status ServeParent(const std::function<void(tflite::MutableOpResolver&)>& add_ops) {
  GEARBOX_ASSIGN_OR_RETURN(const Channel* const channel, JoinParent());
  GEARBOX_RETURN_IF_ERROR(protocol::Send(*channel, protocol::Greeting(), Channel::Forever));
  GEARBOX_ASSIGN_OR_RETURN(const std::string job_bytes,
                           protocol::Receive(*channel, Channel::Forever));
  protocol::Job job;
  if (!wire::Decode(job_bytes, job)) return Invalid("the job is malformed");
  std::unique_ptr<SharedMemory> shared;
  std::string sent;
  if (job.is_model_shared) {
    GEARBOX_ASSIGN_OR_RETURN(shared, SharedMemory::Receive(*channel));
  } else {
    sent.resize(job.model_bytes);
    GEARBOX_RETURN_IF_ERROR(channel->Read(sent.data(), sent.size(), Channel::Forever));
  }
  const std::string_view file =
      shared != nullptr ? std::string_view(shared->data(), job.model_bytes) : sent;
  const auto model = tflite::FlatBufferModel::BuildFromBuffer(file.data(), file.size());
  if (model == nullptr) return Invalid("the model cannot be read");
  tflite::MutableOpResolver resolver = *LinkedKernels();
  if (add_ops) add_ops(resolver);
  absl::Status equipped = CheckEquipment(job, resolver);
  if (equipped.ok()) equipped = CheckFlex({model.get(), &resolver});
  const protocol::Reply ready = {equipped.ok() ? Outcome::kOk : Outcome::kUnavailable,
                                 std::string(equipped.message())};
  GEARBOX_RETURN_IF_ERROR(protocol::Send(*channel, wire::Encode(ready), Channel::Forever));
  if (!equipped.ok()) return equipped;
  SharedServer server(job, {model.get(), &resolver}, *channel);
  ServeRequests(*channel, server, nullptr);
  return absl::OkStatus();
}

}  // namespace

void ServeValidationIfAsked(int argc, const char* const* argv,
                            const std::function<void(tflite::MutableOpResolver&)>& add_ops) {
  if (argc != 2 || std::strcmp(argv[1], protocol::kChildFlag) != 0) {
    DeclareProgramAsChild(argc > 0 ? argv[0] : "");
    RegisterChildExecutor();
    return;
  }
  ExitOnShortage();
  const absl::Status status = ServeParent(add_ops);
  if (!status.ok()) std::fprintf(stderr, "%s\n", std::string(status.message()).c_str());
  // Exit handlers run, since a driver that crashes in them would do so in the app too.
  std::exit(status.ok() ? 0 : absl::IsResourceExhausted(status) ? protocol::kShortageExitCode : 1);
}

}  // namespace gearbox
