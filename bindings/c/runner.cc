// Errors, text, runners, updates and experiments.

#include <algorithm>

#include "acceleration/experiments/events.h"
#include "acceleration/updates.h"
#include "acceleration/validation/child.h"
#include "base/shape.h"
#include "base/status_macros.h"
#include "base/utf8.h"
#include "base/version.h"
#include "bindings/c/handles.h"
#include "bindings/c/json.h"

struct GearboxError {
  int32_t code;
  std::string message;
};

namespace gearbox::c_api {
namespace {

int32_t CodeOf(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
      return kGearboxInvalid;
    case absl::StatusCode::kUnimplemented:
      return kGearboxUnsupported;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kDeadlineExceeded:
      return kGearboxUnavailable;
    case absl::StatusCode::kResourceExhausted:
      return kGearboxOverLimit;
    case absl::StatusCode::kCancelled:
      return kGearboxCancelled;
    default:
      return kGearboxOtherError;
  }
}

GearboxError* Export(const char* function,
                     absl::StatusOr<ExportedEvents> (*export_events)(const std::string&),
                     const char* state_dir, GearboxText** lines, GearboxText** warnings) {
  if (warnings != nullptr) *warnings = nullptr;
  return Make(function, {{"state_dir", state_dir}}, lines, [&]() -> absl::StatusOr<GearboxText> {
    GEARBOX_ASSIGN_OR_RETURN(ExportedEvents events, export_events(state_dir));
    if (warnings != nullptr) *warnings = new GearboxText{ToJson(events.warnings)};
    return GearboxText{std::move(events.lines)};
  });
}

}  // namespace

std::string AsValidText(absl::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const size_t length = bytes.front() == '\0' ? 0 : Utf8Length(bytes);
    if (length == 0) {
      absl::StrAppend(&text, "\\x", absl::Hex(static_cast<uint8_t>(bytes[0]), absl::kZeroPad2));
    }
    text += bytes.substr(0, length);
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

GearboxError* ErrorFrom(const absl::Status& status) {
  if (status.ok()) return nullptr;
  return new GearboxError{CodeOf(status.code()), AsValidText(status.message())};
}

GearboxError* ErrorOfRun(const absl::Status& status) {
  GearboxError* const error = ErrorFrom(status);
  // Elsewhere this status means that a lock or a driver was out of reach.
  if (absl::IsDeadlineExceeded(status)) error->code = kGearboxDeadlineExceeded;
  return error;
}

GearboxRunner HandleOn(std::shared_ptr<Runner> runner, Entry& entry) {
  GearboxRunner handle = {std::move(runner), &entry};
  for (const std::string& name : entry.input_names()) {
    const size_t position = handle.inputs.size();
    handle.inputs.push_back({&entry, entry.input(position), AsValidText(name), position, true});
  }
  for (const std::string& name : entry.output_names()) {
    const size_t position = handle.outputs.size();
    handle.outputs.push_back({&entry, entry.output(position), AsValidText(name), position, false});
  }
  return handle;
}

GearboxError* Call(const char* function, Required required,
                   absl::FunctionRef<absl::Status()> body) {
  for (const auto& [name, pointer] : required) {
    if (pointer == nullptr) return ErrorFrom(Invalid(function, ": ", name, " is null"));
  }
  return ErrorFrom(body());
}

absl::StatusOr<std::vector<int>> ReadDims(const int32_t* dims, size_t rank) {
  if (rank > kMaxRank) return OverLimit("rank ", rank, " is over the limit of ", kMaxRank);
  std::vector<int> shape(dims, dims + rank);
  GEARBOX_RETURN_IF_ERROR(Shape(absl::MakeConstSpan(shape)).Check());
  return shape;
}

extern "C" {

const char* GearboxVersion() { return kVersion; }

int32_t GearboxErrorCode(const GearboxError* error) {
  return error == nullptr ? kGearboxOk : error->code;
}

const char* GearboxErrorMessage(const GearboxError* error) {
  return error == nullptr ? "" : error->message.c_str();
}

void GearboxErrorDelete(GearboxError* error) { delete error; }

const char* GearboxTextData(const GearboxText* text) {
  return text == nullptr ? "" : text->text.c_str();
}

void GearboxTextDelete(GearboxText* text) { delete text; }

GearboxError* GearboxRunnerOpen(const GearboxModel* model, const GearboxSettings* settings,
                                const GearboxOptions* options, GearboxRunner** runner) {
  return Make(__func__, {{"model", model}}, runner, [&]() -> absl::StatusOr<GearboxRunner> {
    GEARBOX_ASSIGN_OR_RETURN(
        const std::shared_ptr<Runner> opened,
        Runner::Open(model->model, settings != nullptr ? settings->settings : Settings(),
                     options != nullptr ? options->options : RunnerOptions()));
    return HandleOn(opened, *opened);
  });
}

GearboxError* GearboxRunnerOpenSignature(GearboxRunner* runner, const char* key,
                                         GearboxRunner** signature) {
  return Make(__func__, {{"runner", runner}, {"key", key}}, signature,
              [&]() -> absl::StatusOr<GearboxRunner> {
                GEARBOX_ASSIGN_OR_RETURN(Entry* const entry, runner->runner->Signature(key));
                return HandleOn(runner->runner, *entry);
              });
}

void GearboxRunnerDelete(GearboxRunner* runner) { delete runner; }

GearboxError* GearboxRunnerAllocate(GearboxRunner* runner) {
  return Call(__func__, {{"runner", runner}}, [&] { return runner->entry->Allocate(); });
}

GearboxError* GearboxRunnerRun(GearboxRunner* runner) {
  return Call(__func__, {{"runner", runner}}, [&] { return runner->entry->Run(); });
}

GearboxError* GearboxRunnerCarryOverByName(GearboxRunner* runner) {
  return Call(__func__, {{"runner", runner}},
              [&] { return runner->runner->CarryOverByName().status(); });
}

GearboxError* GearboxRunnerResetState(GearboxRunner* runner) {
  return Call(__func__, {{"runner", runner}}, [&] {
    runner->runner->ResetState();
    return absl::OkStatus();
  });
}

GearboxError* GearboxRunnerSettle(GearboxRunner* runner) {
  return Call(__func__, {{"runner", runner}}, [&] {
    runner->runner->Settle();
    return absl::OkStatus();
  });
}

GearboxError* GearboxRunnerReplaceSettings(GearboxRunner* runner, const GearboxSettings* settings) {
  return Call(__func__, {{"runner", runner}, {"settings", settings}},
              [&] { return runner->runner->ReplaceSettings(settings->settings); });
}

GearboxError* GearboxRunnerRecord(const GearboxRunner* runner, GearboxText** record) {
  return Make(__func__, {{"runner", runner}}, record,
              [&] { return GearboxText{ToJson(runner->runner->record())}; });
}

GearboxError* GearboxRunnerLogMetric(GearboxRunner* runner, const char* name, int32_t kind,
                                     double value) {
  return Call(__func__, {{"runner", runner}, {"name", name}}, [&] {
    const int32_t direction = kind & ~kGearboxTotalPerDevice;
    if (direction != kGearboxLowerIsBetter && direction != kGearboxHigherIsBetter) {
      return Invalid(
          "a metric's kind has kGearboxLowerIsBetter or kGearboxHigherIsBetter, and "
          "perhaps kGearboxTotalPerDevice, so it cannot be ",
          kind);
    }
    return runner->runner->LogMetric(
        {name, direction == kGearboxLowerIsBetter ? Better::kLower : Better::kHigher,
         kind == direction ? PerDevice::kMean : PerDevice::kTotal},
        value);
  });
}

GearboxError* GearboxExportEvents(const char* state_dir, GearboxText** lines,
                                  GearboxText** warnings) {
  return Export(__func__, ExportEvents, state_dir, lines, warnings);
}

GearboxError* GearboxExportUpdateEvents(const char* state_dir, GearboxText** lines,
                                        GearboxText** warnings) {
  return Export(__func__, ExportUpdateEvents, state_dir, lines, warnings);
}

GearboxError* GearboxStoreUpdate(const GearboxSettings* shipped, const GearboxSettings* update,
                                 const GearboxOptions* options, int32_t* result) {
  if (result != nullptr) *result = 0;
  return Call(__func__, {{"update", update}, {"options", options}}, [&]() -> absl::Status {
    GEARBOX_ASSIGN_OR_RETURN(const UpdateResult stored,
                             StoreUpdate(shipped != nullptr ? shipped->settings : Settings(),
                                         update->settings, options->options));
    if (result != nullptr) *result = kGearboxUpdateStored + static_cast<int32_t>(stored);
    return absl::OkStatus();
  });
}

GearboxError* GearboxAcknowledgeEvents(const char* state_dir, const char* lines) {
  return Call(__func__, {{"state_dir", state_dir}, {"lines", lines}},
              [&] { return AcknowledgeEvents(state_dir, lines).status(); });
}

GearboxError* GearboxListQuarantines(const char* state_dir, GearboxText** list) {
  return Make(__func__, {{"state_dir", state_dir}}, list, [&]() -> absl::StatusOr<GearboxText> {
    GEARBOX_ASSIGN_OR_RETURN(const std::vector<Quarantine> all, ListQuarantines(state_dir));
    return GearboxText{ToJson(all)};
  });
}

GearboxError* GearboxClearQuarantines(const char* state_dir, const char* candidate) {
  return Call(__func__, {{"state_dir", state_dir}}, [&] {
    return ClearQuarantines(state_dir, candidate == nullptr ? "" : candidate).status();
  });
}

GearboxError* GearboxReportProcessExit(const char* state_dir, int32_t process_id, int32_t reason) {
  return Call(__func__, {{"state_dir", state_dir}}, [&] {
    return ReportProcessExit(state_dir, process_id, static_cast<ExitReason>(reason));
  });
}

void GearboxEnableValidation(int32_t enabled) { EnableValidation(enabled != 0); }

void GearboxServeValidationIfAsked(int argc, char* const* argv) {
  GearboxServeValidationWithOps(argc, argv, nullptr);
}

void GearboxServeValidationWithOps(int argc, char* const* argv, const GearboxOptions* options) {
  if (argc <= 0 || argv == nullptr) return;
  ServeValidationIfAsked(argc, argv, [options](tflite::MutableOpResolver& ops) {
    if (options != nullptr) ops.AddAll(options->options.custom_ops);
  });
}

}  // extern "C"
}  // namespace gearbox::c_api
