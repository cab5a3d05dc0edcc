#include "acceleration/isolation/shared_server.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/status_macros.h"

namespace gearbox {
namespace {

using protocol::Reply;
using protocol::Request;
using Kind = Request::Kind;

absl::Status Malformed() { return Invalid("the request is malformed"); }

absl::StatusOr<std::string> NoBody(const absl::Status& status) {
  if (!status.ok()) return status;
  return std::string();
}

// Strings and variables take no buffer. They keep memory of their own, and are copied.
void BindIfPossible(IoTensor& tensor, char* buffer, size_t capacity) {
  if (tensor.get().type != kTfLiteString) tensor.Bind(buffer, capacity).IgnoreError();
}

}  // namespace

Reply SharedServer::Answer(Request& request) {
  Reply reply;
  if (request.kind < Kind::kConfigure || request.kind == Kind::kTearDown) {
    reply = ModelServer::Answer(request);
  }
  if (reply.outcome == Outcome::kOk || reply.outcome == Outcome::kNoNodes) {
    if (absl::StatusOr<std::string> body = Serve(request); body.ok()) {
      reply.body = *std::move(body);
    } else {
      const bool is_run = request.kind == Kind::kRunShared;
      reply = FailureReply(is_run ? Outcome::kExecutionError : Outcome::kCompilationError,
                           body.status());
    }
  }
  if (reports_ != nullptr) reply.reports = reports_->Take();
  return reply;
}

absl::StatusOr<std::string> SharedServer::Serve(const Request& request) {
  if (request.kind == Kind::kConfigure) return NoBody(Configure(request.body));
  if (request.kind == Kind::kMap) return NoBody(Map(request.body));
  if (!configuration_ || interpreter_ == nullptr) return std::string();
  if (!state_) state_.emplace(interpreter_->interpreter());
  if (request.kind == Kind::kPrepare) return Describe(request.body);
  if (request.kind == Kind::kRestoreState) return NoBody(RestoreState(request.body));
  if (request.kind == Kind::kRunShared) return RunShared(request.body);
  if (request.kind == Kind::kTrimMemory) interpreter_->TrimMemory();
  return std::string();
}

absl::Status SharedServer::Configure(std::string_view body) {
  GEARBOX_ASSIGN_OR_RETURN(stop_token_, SharedMemory::Receive(channel_));
  if (!wire::Decode(body, configuration_.emplace())) return Malformed();
  reports_ = std::make_shared<ReportRecorder>(interpreter_);
  parts_.plugin_context.observer = reports_;
  parts_.plugin_context.profile_ops = configuration_->times_ops;
  parts_.profiler = configuration_->times_nodes ? reports_.get() : nullptr;
  parts_.resources.stop = reinterpret_cast<const StopToken*>(stop_token_->data());
  return absl::OkStatus();
}

absl::Status SharedServer::Map(std::string_view body) {
  GEARBOX_ASSIGN_OR_RETURN(std::unique_ptr<SharedMemory> block, SharedMemory::Receive(channel_));
  protocol::Mapping mapping;
  if (!wire::Decode(body, mapping)) return Malformed();
  for (const int freed : mapping.freed_blocks) blocks_.erase(freed);
  blocks_[mapping.block] = std::move(block);
  return absl::OkStatus();
}

// Each run brings its own buffers. Until then a stand-in keeps the tensors from allocating.
absl::Status SharedServer::Fit(IoBindings& entry) {
  char* const stand_in = stop_token_->data();
  for (size_t i = 0; i < entry.inputs().size(); ++i) {
    BindIfPossible(entry.input_memory(i), stand_in, SIZE_MAX);
  }
  for (size_t i = 0; i < entry.outputs().size(); ++i) {
    BindIfPossible(entry.output_memory(i), stand_in, SIZE_MAX);
  }
  return entry.Fit(*interpreter_);
}

absl::StatusOr<std::string> SharedServer::Describe(std::string_view body) {
  std::string signature;
  InputShapes shapes;
  if (!wire::Decode(body, signature, shapes)) return Malformed();
  GEARBOX_ASSIGN_OR_RETURN(EntryPoint point, interpreter_->Find(signature));
  IoBindings& entry =
      entries_.try_emplace(signature, *interpreter_, std::move(point)).first->second;
  GEARBOX_RETURN_IF_ERROR(Fit(entry));
  protocol::Description description = {interpreter_->Report(configuration_->entry_subgraph)};
  for (size_t i = 0; i < entry.outputs().size(); ++i) {
    const absl::Span<const int> dims = AsSpan(entry.output(i).dims);
    description.outputs.push_back({{dims.begin(), dims.end()}, entry.is_dynamic(i)});
  }
  for (const CacheUpdate& update : PlanCacheUpdates(entry, *interpreter_)) {
    if (update.can_be_in_place) description.in_place_outputs.insert(update.output);
  }
  return wire::Encode(description);
}

absl::Status SharedServer::RestoreState(std::string_view body) {
  std::string_view variables, tables;
  if (!wire::Decode(body, variables, tables) || !state_->Decode(variables, tables)) {
    return Malformed();
  }
  state_->Restore(interpreter_->interpreter());
  return absl::OkStatus();
}

char* SharedServer::AddressOf(const protocol::Place& place) const {
  return blocks_.find(place.block)->second->data() + place.offset;
}

absl::Status SharedServer::Connect(IoBindings& entry) {
  GEARBOX_RETURN_IF_ERROR(interpreter_->UndoTrim(entry.entry()));
  if (!entry.Fits(*interpreter_)) GEARBOX_RETURN_IF_ERROR(Fit(entry));
  for (size_t i = 0; i < run_.inputs.size(); ++i) {
    char* const place = AddressOf(run_.input_places[i]);
    BindIfPossible(entry.input_memory(i), place, run_.input_places[i].room);
    GEARBOX_RETURN_IF_ERROR(protocol::Assign(run_.inputs[i], place, entry.input_memory(i)));
  }
  for (size_t i = 0; i < run_.output_places.size(); ++i) {
    const protocol::Place& place = run_.output_places[i];
    BindIfPossible(entry.output_memory(i), AddressOf(place), place.room);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> SharedServer::RunShared(std::string_view body) {
  if (!wire::Decode(body, run_)) return Malformed();
  const auto found = entries_.find(run_.signature);
  if (found == entries_.end()) return Malformed();
  IoBindings& entry = found->second;
  GEARBOX_RETURN_IF_ERROR(Connect(entry));
  std::vector<CachePatch> patches;
  patches.reserve(run_.patches.size());
  for (const auto& [output, region] : run_.patches) patches.push_back({output, &region});
  GEARBOX_RETURN_IF_ERROR(RunWithPatches(entry, *interpreter_, patches));
  return Collect(entry);
}

absl::StatusOr<std::string> SharedServer::Collect(const IoBindings& entry) {
  result_.outputs.resize(entry.outputs().size());
  for (size_t i = 0; i < result_.outputs.size(); ++i) {
    protocol::Value& value = result_.outputs[i];
    const char* const data = entry.output(i).data.raw;
    char* const place = AddressOf(run_.output_places[i]);
    protocol::Describe(entry.output(i), value);
    if (value.bytes > run_.output_places[i].room) {
      value.data.emplace(data, value.bytes);
    } else if (data != place) {
      std::copy_n(data, value.bytes, place);
    }
  }
  result_.variable_inputs.clear();
  for (size_t i = 0; i < entry.inputs().size(); ++i) {
    if (!entry.input(i).is_variable) continue;
    const TfLiteTensor& own = interpreter_->input(entry.entry(), i);
    protocol::Value& value = result_.variable_inputs.emplace_back();
    protocol::Describe(own, value);
    value.data.emplace(own.data.raw, value.bytes);
  }
  wire::Writer out(absl::MakeSpan(AddressOf(run_.variables), run_.variables.room));
  GEARBOX_RETURN_IF_ERROR(state_->EncodeVariablesOf(interpreter_->interpreter(), out));
  const std::string variables = out.Take();
  result_.variables = {{}, out.size()};
  if (!out.is_in_buffer()) result_.variables.data = variables;
  const bool has_new_tables = state_->SaveTables(interpreter_->interpreter());
  const std::string tables = has_new_tables ? state_->EncodeTables() : "";
  result_.tables = tables;
  return wire::Encode(result_);
}

}  // namespace gearbox
