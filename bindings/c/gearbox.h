// Gearbox for C, and for every language that can call C. This header needs no other of Gearbox's.
//
// Errors.     A function that can fail returns a GearboxError, or null for success. After a failure
//             its out-parameter is null.
// Ownership.  Whatever has a Delete function is the caller's, and may be deleted in any order.
//             Arguments are copied unless the function says otherwise.
// Null.       A null handle is an error, or gives 0 or null where there is no error to return.
//             Deleting null does nothing.
// Threads.    Use a runner, its signatures and their tensors from one thread at a time, which need
//             not be the same one. Any other handle may be read from many threads at once.
// Text.       UTF-8, ended by a NUL.
// Stability.  Functions, option keys, JSON fields and enumerators are only ever added.

#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct GearboxError GearboxError;
typedef struct GearboxText GearboxText;
typedef struct GearboxSettings GearboxSettings;
typedef struct GearboxModel GearboxModel;
typedef struct GearboxBundle GearboxBundle;
typedef struct GearboxOptions GearboxOptions;
typedef struct GearboxService GearboxService;
typedef struct GearboxRunner GearboxRunner;
typedef struct GearboxTensor GearboxTensor;
typedef struct GearboxMemory GearboxMemory;
struct TfLiteRegistration;

// Such as "1.2.3".
const char* GearboxVersion(void);

// ---- Errors and text ----

enum {
  kGearboxOk = 0,
  kGearboxInvalid = 1,      // An argument, a model or settings are wrong, or a model failed to run.
  kGearboxUnsupported = 2,  // Valid, but beyond this library.
  kGearboxUnavailable = 3,  // A file, plugin, library or device is missing or out of reach.
  kGearboxOverLimit = 4,    // Too large, or out of memory or storage.
  kGearboxOtherError = 5,   // Take an unknown code for this one.
  kGearboxCancelled = 6,    // The app cancelled a run.
  kGearboxDeadlineExceeded = 7,  // A run passed its deadline.
};

// Null gives kGearboxOk and "". The message lasts as long as the error.
int32_t GearboxErrorCode(const GearboxError* error);
const char* GearboxErrorMessage(const GearboxError* error);
void GearboxErrorDelete(GearboxError* error);

// Always ASCII. The data lasts as long as the text, and is "" for null.
const char* GearboxTextData(const GearboxText* text);
void GearboxTextDelete(GearboxText* text);

// ---- Settings ----

// A policy, TFLiteSettings or ComputeSettings, as JSON or a flatbuffer, of at most 1 MiB. The
// content tells which, except that a ComputeSettings flatbuffer needs the `type` "ComputeSettings".
// Otherwise `type` may be null.
GearboxError* GearboxSettingsFromFile(const char* path, const char* type,
                                      GearboxSettings** settings);
GearboxError* GearboxSettingsFromBuffer(const void* data, size_t size, const char* type,
                                        GearboxSettings** settings);
void GearboxSettingsDelete(GearboxSettings* settings);

// ---- Models ----

// Each of these three also takes a bundle that holds one model.

// Maps the file. If it is overwritten later, the model stays as it was opened.
GearboxError* GearboxModelFromFile(const char* path, GearboxModel** model);
// Maps a part of an open file, such as an asset in an APK. The descriptor may be closed at once.
GearboxError* GearboxModelFromDescriptor(int descriptor, uint64_t offset, uint64_t length,
                                         GearboxModel** model);
// With a null `release` the bytes are copied. Otherwise they are borrowed until release(user_data),
// which is called once, on any thread: when the model and its runners are deleted, or on failure.
GearboxError* GearboxModelFromBuffer(const void* data, size_t size,
                                     void (*release)(void* user_data), void* user_data,
                                     GearboxModel** model);
// Runners keep their model alive.
void GearboxModelDelete(GearboxModel* model);

// The .tflite file, without the rest of a bundle. It lasts as long as the model.
const void* GearboxModelData(const GearboxModel* model);
size_t GearboxModelByteSize(const GearboxModel* model);
// The indices that the file gives to inputs and outputs, by which LiteRT's APIs know them, as JSON:
// {"inputs": [0], "outputs": [2], "signatures": {"KEY": {"subgraph": 0, "inputs": {"NAME": 0}, ...
GearboxError* GearboxModelDescribe(const GearboxModel* model, GearboxText** description);

// ---- Bundles ----

// A .task file or other zip archive, a .litertlm file, or a model with files zipped onto it. The
// arguments are as for a model.
GearboxError* GearboxBundleFromFile(const char* path, GearboxBundle** bundle);
GearboxError* GearboxBundleFromDescriptor(int descriptor, uint64_t offset, uint64_t length,
                                          GearboxBundle** bundle);
GearboxError* GearboxBundleFromBuffer(const void* data, size_t size,
                                      void (*release)(void* user_data), void* user_data,
                                      GearboxBundle** bundle);
// Its models stay valid.
void GearboxBundleDelete(GearboxBundle* bundle);

size_t GearboxBundleFileCount(const GearboxBundle* bundle);
// A name lasts as long as the bundle, and has the bundle's own bytes, which need not be UTF-8.
const char* GearboxBundleFileName(const GearboxBundle* bundle, size_t position);
uint64_t GearboxBundleFileSize(const GearboxBundle* bundle, size_t position);
int32_t GearboxBundleFileIsModel(const GearboxBundle* bundle, size_t position);
// Copies a file out, inflated if it is compressed. `size` must be the file's.
GearboxError* GearboxBundleRead(const GearboxBundle* bundle, const char* name, void* data,
                                size_t size);
// A null `name` means the only model.
GearboxError* GearboxModelFromBundle(const GearboxBundle* bundle, const char* name,
                                     GearboxModel** model);

// ---- Options ----

GearboxOptions* GearboxOptionsCreate(void);
void GearboxOptionsDelete(GearboxOptions* options);

// An unknown key is an error that lists these:
//   state_dir            A folder of the app's own for crash markers, verdicts, caches and events.
//                        By default crashes and verdicts are kept in the platform's folder for this
//                        program. With "off", nothing is kept.
//   model_name           Conditions see it as model.name. Replaced settings are stored under it.
//   threads              Replaces every thread count in the settings; 1 to 256.
//   max_threads          Lowers any higher thread count, and is a service's budget; 1 to 256.
//   target_run_us        How long a run should take, for Android's performance hints.
//   power_state_ms       How often the temperature and the power supply are read; 2000 by default.
//   trace                A file for a timeline that Perfetto opens. It is replaced at once, and is
//                        complete when the options and their runners have been deleted.
//   signature            Opens this signature, rather than the primary subgraph.
//   unit_id              Decides experiments' arms.
//   compatibility_db     The path of LiteRT's GPU compatibility database.
//   validation_child     The program in which candidates are tried.
//   validation_revision  Stored verdicts lapse when this changes.
//   app.NAME             That variable, for a policy's conditions.
//   device.VARIABLE      Replaces a fact about the device, as in "device.tflite.gpu_model".
//   arm.KEY              The arm of that experiment.
//   dimension.NAME       What experiments' reports are broken down by, as in "dimension.version".
//                        It is logged, and conditions see it as app.NAME.
//   variant.NAME         The path of a variant of the model, which is read only if it is chosen.
// Each call with one of these adds to a list:
//   update_key           A public key, as the text of its .pub file or the middle line of that.
//                        Updates must then be signed by one of the keys.
//   update_library       A library, or a folder of them, that an update may load.
//   update_folder        A folder in which an update may keep files.
GearboxError* GearboxOptionsSet(GearboxOptions* options, const char* key, const char* value);

// Lists a model that a policy may run, by this name, in place of the one that is opened. Unless
// `has_own_interface` is set, it is used only if its inputs and outputs are the same. The options
// keep it alive.
GearboxError* GearboxOptionsAddModelVariant(GearboxOptions* options, const char* name,
                                            const GearboxModel* model, int32_t has_own_interface);

// Opens with this shape in place of the model's, which spares the back end a resize.
GearboxError* GearboxOptionsSetInputShape(GearboxOptions* options, size_t position,
                                          const int32_t* dims, size_t rank);

// Adds one run of real data for validation: the bytes of each input, in order.
GearboxError* GearboxOptionsAddSample(GearboxOptions* options, const void* const* inputs,
                                      const size_t* sizes, size_t count);

// The same, with the right answers, which then count in place of the CPU kernels'.
GearboxError* GearboxOptionsAddGoldenSample(GearboxOptions* options, const void* const* inputs,
                                            const size_t* input_sizes, size_t input_count,
                                            const void* const* outputs, const size_t* output_sizes,
                                            size_t output_count);

enum { kGearboxRight = 0, kGearboxWrong = 1, kGearboxUseTolerance = 2 };

// Validation and the guard ask the judge about each output whose type and shape are right, and it
// returns one of those three; any other number means wrong. The two tensors can only be read, and
// last for the call. It is called in the app's process, on any thread, until the runner's last
// handle is deleted. Change validation_revision when the judge changes. Null removes it.
typedef int32_t (*GearboxJudge)(void* user_data, size_t position, const GearboxTensor* actual,
                                const GearboxTensor* expected);
GearboxError* GearboxOptionsSetJudge(GearboxOptions* options, GearboxJudge judge, void* user_data);

// Gives the kernel for these versions of a custom op, usually 1 to 1, and at most 1000. The struct
// is LiteRT's, as runtime/c/common.h declares it.
GearboxError* GearboxOptionsAddCustomOp(GearboxOptions* options, const char* name,
                                        const struct TfLiteRegistration* kernel,
                                        int32_t min_version, int32_t max_version);

// The reader is asked for the value of each of gearbox.thermal_status (0 to 6),
// gearbox.power_saving and gearbox.on_battery (0 or 1), and gearbox.battery_percent, if the policy
// tests any. It returns -1 to leave one to Gearbox. It is called as a listener is. Null removes it.
typedef int32_t (*GearboxPowerReader)(void* user_data, const char* variable);
GearboxError* GearboxOptionsSetPowerReader(GearboxOptions* options, GearboxPowerReader reader,
                                           void* user_data);

// The listener is given each event as a JSON object, which it must delete, then or later. It is
// called on any thread, perhaps on two at once, from the opening of a runner until its last handle
// is deleted. It must return normally, and not call into that runner. Null removes it.
typedef void (*GearboxListener)(void* user_data, GearboxText* event);
GearboxError* GearboxOptionsSetListener(GearboxOptions* options, GearboxListener listener,
                                        void* user_data);

// ---- Runners ----

// Chooses a back end and sets the model up on it, which can take seconds. `settings` and `options`
// may be null, for the defaults.
GearboxError* GearboxRunnerOpen(const GearboxModel* model, const GearboxSettings* settings,
                                const GearboxOptions* options, GearboxRunner** runner);
// The keys of the model's signatures, in its order, as a JSON list.
GearboxError* GearboxRunnerSignatureKeys(const GearboxRunner* runner, GearboxText** keys);
// Another handle on the same runner, with the same back end and variables, whose tensors and runs
// are those of the signature.
GearboxError* GearboxRunnerOpenSignature(GearboxRunner* runner, const char* key,
                                         GearboxRunner** signature);
// The back end is torn down with the last handle. That first cancels an asynchronous run, and waits
// for its callback.
void GearboxRunnerDelete(GearboxRunner* runner);

// Prepares for resized inputs and sizes the outputs, which a run would otherwise do.
GearboxError* GearboxRunnerAllocate(GearboxRunner* runner);
// If the back end fails and the settings allow it, the same call gives the next one's answer. After
// an error the runner can still be used.
GearboxError* GearboxRunnerRun(GearboxRunner* runner);
// The same, but it is stopped after so many microseconds, unless that is negative, or when it is
// cancelled. It then leaves the outputs unspecified and the model's state as it was, and the back
// end stays in use. For that, a model with variables has them copied first.
GearboxError* GearboxRunnerRunWithTimeout(GearboxRunner* runner, int64_t timeout_us);
// Starts such a run on a thread of the runner's. Unless this fails, `done` is called once on that
// thread, with null or with an error that it must delete. Leave the tensors and their buffers alone
// until then. Meanwhile, calls that change or run the runner wait until `done` has returned. `done`
// itself may use the runner, delete it, or ask for one more run, which begins when it returns.
typedef void (*GearboxRunDone)(void* user_data, GearboxError* error);
GearboxError* GearboxRunnerRunAsync(GearboxRunner* runner, int64_t timeout_us, GearboxRunDone done,
                                    void* user_data);
// Until no asynchronous run or callback is left. In a callback it returns at once.
GearboxError* GearboxRunnerWait(GearboxRunner* runner);
// GearboxTensorCarryOver for a language model: joins the outputs and inputs of all signatures that
// have one name, type and shape, in handles that are opened later too. Fails if there are none.
GearboxError* GearboxRunnerCarryOverByName(GearboxRunner* runner);
// Returns the model's variables to what they were before its first run, and what is carried over to
// zeros.
GearboxError* GearboxRunnerResetState(GearboxRunner* runner);
// If a better candidate is being set up in the background, waits until it is in use.
GearboxError* GearboxRunnerSettle(GearboxRunner* runner);

// These five may be called from any thread, during a run too.
// Stops the runs that have been asked for so far, and does not wait. GearboxRunnerRun is stopped
// only if the model has no variables and carries nothing over.
GearboxError* GearboxRunnerCancel(GearboxRunner* runner);
// Frees working memory until the next run. Tensors, state, verdicts and packed weights stay.
GearboxError* GearboxRunnerTrimMemory(GearboxRunner* runner);
// Sets variables of the policy's conditions, such as "app.mode", or removes those whose value is
// null or empty. If other rules then apply, it sets up the new choice and changes over between two
// runs. Nothing stored is changed. After a failure the present candidate stays.
GearboxError* GearboxRunnerUpdateAttributes(GearboxRunner* runner, const char* const* names,
                                            const char* const* values, size_t count);
// Changes over between two runs, and stores the settings for later launches. After a failure the
// present settings stay.
GearboxError* GearboxRunnerReplaceSettings(GearboxRunner* runner, const GearboxSettings* settings);
// What was decided and why, as a JSON object.
GearboxError* GearboxRunnerRecord(const GearboxRunner* runner, GearboxText** record);

// ---- Services ----

// What several runners share: settings, a state folder, a budget of threads and scratch memory. All
// of these are safe on any thread. `settings` and `options` may be null.
GearboxError* GearboxServiceCreate(const GearboxSettings* settings, const GearboxOptions* options,
                                   GearboxService** service);
// Its runners stay valid.
void GearboxServiceDelete(GearboxService* service);
// From the service's options, a runner takes the listener, state_dir, threads, max_threads, trace,
// unit_id, compatibility_db and the app., device., arm. and dimension. keys. Its own `options`,
// which may be null, go on top of those and give all the rest, such as model_name.
GearboxError* GearboxServiceOpenRunner(const GearboxService* service, const GearboxModel* model,
                                       const GearboxOptions* options, GearboxRunner** runner);
// Each calls the runner's function on every open runner, and gives the first error. The first two
// also apply to the runners that are opened later, the second unless one refused.
GearboxError* GearboxServiceUpdateAttributes(GearboxService* service, const char* const* names,
                                             const char* const* values, size_t count);
GearboxError* GearboxServiceReplaceSettings(GearboxService* service,
                                            const GearboxSettings* settings);
GearboxError* GearboxServiceTrimMemory(GearboxService* service);

// ---- Tensors ----

// A tensor belongs to the handle that gave it, and lasts as long. Null if there is none. A name is
// the signature's or the tensor's own; a signature's positions are in alphabetical order.
size_t GearboxRunnerInputCount(const GearboxRunner* runner);
size_t GearboxRunnerOutputCount(const GearboxRunner* runner);
GearboxTensor* GearboxRunnerInput(GearboxRunner* runner, size_t position);
GearboxTensor* GearboxRunnerOutput(GearboxRunner* runner, size_t position);
GearboxTensor* GearboxRunnerFindInput(GearboxRunner* runner, const char* name);
GearboxTensor* GearboxRunnerFindOutput(GearboxRunner* runner, const char* name);

// The numbers are those of TfLiteType, whose rarer ones may occur too.
enum {
  kGearboxNoType = 0,
  kGearboxFloat32 = 1,
  kGearboxInt32 = 2,
  kGearboxUInt8 = 3,
  kGearboxInt64 = 4,
  kGearboxString = 5,
  kGearboxBool = 6,
  kGearboxInt16 = 7,
  kGearboxComplex64 = 8,
  kGearboxInt8 = 9,
  kGearboxFloat16 = 10,
  kGearboxFloat64 = 11,
  kGearboxComplex128 = 12,
  kGearboxUInt64 = 13,
  kGearboxUInt32 = 16,
  kGearboxUInt16 = 17,
  kGearboxInt4 = 18,  // Two values a byte, low nibble first.
  kGearboxBFloat16 = 19,
};

const char* GearboxTensorName(const GearboxTensor* tensor);
int32_t GearboxTensorType(const GearboxTensor* tensor);
size_t GearboxTensorRank(const GearboxTensor* tensor);
// 0 past the rank. The second gives -1 in place of a dimension that the model declares free.
int32_t GearboxTensorDim(const GearboxTensor* tensor, size_t axis);
int32_t GearboxTensorDeclaredDim(const GearboxTensor* tensor, size_t axis);
// real = scale * (stored - zero point). The scale is 0 unless one pair covers the whole tensor.
float GearboxTensorScale(const GearboxTensor* tensor);
int32_t GearboxTensorZeroPoint(const GearboxTensor* tensor);

// The data stays in place when the back end changes. It may move when the tensor grows, by a resize
// or in a run with data-dependent shapes. Inputs keep their values from run to run. Strings give
// null and 0.
void* GearboxTensorData(GearboxTensor* tensor);
size_t GearboxTensorByteSize(const GearboxTensor* tensor);

// Keeps the data that the tensor has now allocated, even if it moves or the runner is deleted. Null
// for strings and for a bound buffer.
GearboxMemory* GearboxTensorHoldData(const GearboxTensor* tensor);
void GearboxMemoryDelete(GearboxMemory* memory);
// Whether it has been joined to another by carrying over.
int32_t GearboxTensorIsCarried(const GearboxTensor* tensor);
// Whether it is an output whose shape depends on the inputs' values. Known once it is allocated.
int32_t GearboxTensorIsDynamic(const GearboxTensor* tensor);

enum { kGearboxBufferAlignment = 16, kGearboxBufferPadding = 64 };

// Makes the app's buffer the tensor's data, whichever back end runs, and borrows it until the next
// such call. Null goes back to the runner's own memory. No values move and nothing is set up again,
// so buffers may be swapped for each frame. A run never writes an input's buffer.
//
// It must be aligned for the tensor's type, and `capacity` must be at least the tensor's size. Each
// run copies it, unless it starts at a multiple of kGearboxBufferAlignment and has
// kGearboxBufferPadding bytes to spare, which are only ever read. A run fails if an output overlaps
// another tensor, or if a tensor has outgrown its buffer; such an output's values are then in the
// runner's own memory. Strings, variables and what is carried over cannot be bound.
GearboxError* GearboxTensorBindBuffer(GearboxTensor* tensor, void* buffer, size_t capacity);

// Makes a buffer for a tensor of `size` bytes, which no back end copies, not even one in a child
// process. It starts as zeros, and lasts until `memory` is deleted.
GearboxError* GearboxMemoryCreate(size_t size, void** buffer, size_t* capacity,
                                  GearboxMemory** memory);

// Copies into an input, or out of any tensor. `size` must be the tensor's, in bytes.
GearboxError* GearboxTensorWrite(GearboxTensor* input, const void* data, size_t size);
GearboxError* GearboxTensorRead(const GearboxTensor* tensor, void* data, size_t size);

// The input has its new size at once, and is to be filled again. The rank is at most 8.
GearboxError* GearboxTensorResize(GearboxTensor* input, const int32_t* dims, size_t rank);

// From now on, each run that succeeds gives the output's value to the input, which may be of
// another signature of the same runner. The two become one tensor, together with all that either
// was joined to before. It starts as zeros, and its data may move in each run. A cache that the
// model updates in part is updated in place.
GearboxError* GearboxTensorCarryOver(GearboxTensor* output, GearboxTensor* input);

// One string for each element. They may hold any bytes, and are not ended by a NUL.
GearboxError* GearboxTensorWriteStrings(GearboxTensor* input, const char* const* strings,
                                        const size_t* sizes, size_t count);
// `count` must be the number of elements. The pointers last until the next run, resize or write.
GearboxError* GearboxTensorReadStrings(const GearboxTensor* tensor, const char** strings,
                                       size_t* sizes, size_t count);

// ---- Experiments ----

// One of the first two, and perhaps the third, joined with |.
enum {
  kGearboxLowerIsBetter = 1,
  kGearboxHigherIsBetter = 2,
  // A device counts with its total, which is 0 if it logged nothing, rather than with its mean.
  kGearboxTotalPerDevice = 4,
};

// Adds a value of the app's own to the events of the experiments that the runner takes part in, if
// any. A runner has at most 16 metrics, each named with 1 to 40 letters, digits, '_', '-' and '.'.
// May be called from any thread, during a run too.
GearboxError* GearboxRunnerLogMetric(GearboxRunner* runner, const char* name, int32_t kind,
                                     double value);

// Both are safe on any thread and in any process, and may wait five seconds for another.
// Every event that is not yet acknowledged, as JSON Lines. `warnings`, which may be null, gets a
// JSON list of texts, such as of events that were lost.
GearboxError* GearboxExportEvents(const char* state_dir, GearboxText** lines,
                                  GearboxText** warnings);
// Removes the events that are whole lines of `lines`.
GearboxError* GearboxAcknowledgeEvents(const char* state_dir, const char* lines);

// ---- Updates ----

enum {
  kGearboxUpdateStored = 1,
  kGearboxUpdateAlreadyHeld = 2,   // The app ships this revision, or the device has it.
  kGearboxUpdateNotInRollout = 3,  // It is staged to other devices, and nothing is stored.
};

// Has the next GearboxRunnerOpen with `shipped` try `update`, a policy with a revision, and opens
// no model. `options` are those that the app opens with, and need a state_dir. `shipped` and
// `result` may be null. An error says why the update is refused. Safe on any thread and in any
// process.
GearboxError* GearboxStoreUpdate(const GearboxSettings* shipped, const GearboxSettings* update,
                                 const GearboxOptions* options, int32_t* result);
// As GearboxExportEvents, for what became of updates. GearboxAcknowledgeEvents removes these too.
GearboxError* GearboxExportUpdateEvents(const char* state_dir, GearboxText** lines,
                                        GearboxText** warnings);

// ---- Quarantines ----

// These three are safe on any thread and in any process. A `state_dir` of "" is the default folder.
// The candidates that launches leave out, as a JSON list.
GearboxError* GearboxListQuarantines(const char* state_dir, GearboxText** list);
// Forgets what is held against the candidate of this name, or with null against any.
GearboxError* GearboxClearQuarantines(const char* state_dir, const char* candidate);
// Says why an earlier process of the app ended. `reason` is as Android's
// ApplicationExitInfo.getReason() gives it. Reporting an exit again does nothing.
GearboxError* GearboxReportProcessExit(const char* state_dir, int32_t process_id, int32_t reason);

// ---- Validation ----

// Whether candidates are validated and guarded where the settings say nothing of that. They are,
// unless this is called with 0. It applies to the runners that this process opens afterwards.
void GearboxEnableValidation(int32_t enabled);

// Candidates are tried in libgearbox_validation_child.so, a program that lies beside the library.
// An app that has plugins of its own, or does not ship that file, calls this first in main() to be
// the child itself. In such a launch it never returns.
void GearboxServeValidationIfAsked(int argc, char* const* argv);
// The same, and the child has the custom ops of `options`, which may be null.
void GearboxServeValidationWithOps(int argc, char* const* argv, const GearboxOptions* options);

#ifdef __cplusplus
}  // extern "C"
#endif
