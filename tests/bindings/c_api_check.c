// Uses the C API from plain C. Runs the check that its argument names, in a folder with the files
// of test_c_api.py, which also reads what it prints.

#define _POSIX_C_SOURCE 200809L

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bindings/c/gearbox.h"
#include "runtime/c/common.h"

static void Require(int holds, int line, const char* detail) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, detail);
  exit(1);
}

static void RequireError(GearboxError* error, int32_t code, const char* words, int line) {
  const char* message = GearboxErrorMessage(error);
  Require(GearboxErrorCode(error) == code && strstr(message, words) != NULL, line, message);
  GearboxErrorDelete(error);
}

#define CHECK(condition) Require(!!(condition), __LINE__, #condition)
#define OK(call) RequireError(call, kGearboxOk, "", __LINE__)
#define FAILS(call, code, words) RequireError(call, code, words, __LINE__)
#define REFUSES_NULL(call) FAILS(call, kGearboxInvalid, "is null")

static char file[1 << 16];

static size_t Load(const char* path) {
  FILE* stream = fopen(path, "rb");
  CHECK(stream != NULL);
  const size_t size = fread(file, 1, sizeof file, stream);
  fclose(stream);
  return size;
}

// Deletes all that it was opened from.
static GearboxRunner* Open(const char* model_path, const char* settings_path,
                           GearboxOptions* options) {
  GearboxModel* model;
  GearboxSettings* settings = NULL;
  GearboxRunner* runner;
  OK(GearboxModelFromFile(model_path, &model));
  if (settings_path != NULL) OK(GearboxSettingsFromFile(settings_path, NULL, &settings));
  OK(GearboxRunnerOpen(model, settings, options, &runner));
  GearboxModelDelete(model);
  GearboxSettingsDelete(settings);
  GearboxOptionsDelete(options);
  return runner;
}

// The primary subgraph of model.tflite adds a [2, 3] input to itself.
static void CheckDoubles(GearboxRunner* runner) {
  const float values[6] = {1, 2, 3, -4, 5, 0.5f};
  float results[6];
  OK(GearboxTensorWrite(GearboxRunnerInput(runner, 0), values, sizeof values));
  OK(GearboxRunnerRun(runner));
  OK(GearboxTensorRead(GearboxRunnerOutput(runner, 0), results, sizeof results));
  for (int i = 0; i < 6; ++i) CHECK(results[i] == 2 * values[i]);
}

static void PrintAndDelete(void* unused, GearboxText* text) {
  (void)unused;
  puts(GearboxTextData(text));
  GearboxTextDelete(text);
}

static void PrintRecord(GearboxRunner* runner) {
  GearboxText* record;
  OK(GearboxRunnerRecord(runner, &record));
  PrintAndDelete(NULL, record);
}

static void Tensors(void) {
  GearboxRunner* runner = Open("model.tflite", NULL, NULL);
  CHECK(GearboxRunnerInputCount(runner) == 1 && GearboxRunnerOutputCount(runner) == 1);
  GearboxTensor* x = GearboxRunnerFindInput(runner, "x");
  GearboxTensor* y = GearboxRunnerFindOutput(runner, "y");
  CHECK(x == GearboxRunnerInput(runner, 0) && y == GearboxRunnerOutput(runner, 0));
  CHECK(!GearboxRunnerInput(runner, 1) && !GearboxRunnerOutput(runner, SIZE_MAX));
  CHECK(!GearboxRunnerFindInput(runner, "y") && !GearboxRunnerFindOutput(runner, "x"));
  CHECK(strcmp(GearboxTensorName(x), "x") == 0 && GearboxTensorType(x) == kGearboxFloat32);
  CHECK(GearboxTensorRank(x) == 2 && GearboxTensorDim(x, 0) == 2 && GearboxTensorDim(x, 2) == 0);
  CHECK(GearboxTensorDeclaredDim(x, 0) == -1 && GearboxTensorDeclaredDim(x, 1) == 3);
  CheckDoubles(runner);

  const int32_t larger[] = {100, 3}, negative[] = {-1, 3}, huge[] = {1 << 30, 1 << 30};
  OK(GearboxTensorResize(x, larger, 2));
  CHECK(GearboxTensorByteSize(x) == 1200);
  OK(GearboxRunnerAllocate(runner));
  CHECK(GearboxTensorDim(y, 0) == 100);
  ((float*)GearboxTensorData(x))[299] = 21;
  OK(GearboxRunnerRun(runner));
  CHECK(((const float*)GearboxTensorData(y))[299] == 42);

  FAILS(GearboxTensorResize(x, negative, 2), kGearboxInvalid, "input 0 'x'");
  FAILS(GearboxTensorResize(x, huge, 2), kGearboxOverLimit, "input 0 'x'");
  FAILS(GearboxTensorResize(x, larger, SIZE_MAX), kGearboxOverLimit, "limit of 8");
  FAILS(GearboxTensorResize(y, larger, 2), kGearboxInvalid, "output 0 'y' cannot be changed");
  FAILS(GearboxTensorWrite(y, file, 1200), kGearboxInvalid, "cannot be changed");
  FAILS(GearboxTensorWrite(x, file, 1199), kGearboxInvalid, "takes 1200 bytes, not 1199");
  FAILS(GearboxTensorRead(y, file, SIZE_MAX), kGearboxInvalid, "takes 1200 bytes");
  FAILS(GearboxTensorReadStrings(y, NULL, NULL, 0), kGearboxInvalid, "does not hold strings");
  OK(GearboxTensorResize(x, NULL, 0));
  OK(GearboxRunnerRun(runner));
  CHECK(GearboxTensorRank(y) == 0 && GearboxTensorByteSize(y) == sizeof(float));
  GearboxRunnerDelete(runner);
}

static void Signatures(void) {
  GearboxRunner* runner = Open("model.tflite", NULL, NULL);
  GearboxRunner *echo, *real, *missing = runner;
  OK(GearboxRunnerOpenSignature(runner, "echo", &echo));
  OK(GearboxRunnerOpenSignature(echo, "real", &real));
  FAILS(GearboxRunnerOpenSignature(runner, "caf\xe9", &missing), kGearboxInvalid, "caf\\xe9");
  CHECK(missing == NULL);
  GearboxRunnerDelete(runner);

  GearboxTensor* stored = GearboxRunnerInput(real, 0);
  CHECK(GearboxTensorType(stored) == kGearboxInt8);
  CHECK(GearboxTensorScale(stored) == 0.5f && GearboxTensorZeroPoint(stored) == -3);
  *(int8_t*)GearboxTensorData(stored) = 7;
  OK(GearboxRunnerRun(real));
  CHECK(*(const float*)GearboxTensorData(GearboxRunnerOutput(real, 0)) == 5);
  GearboxRunnerDelete(real);

  GearboxTensor* words = GearboxRunnerInput(echo, 0);
  const char* strings[2] = {"a\0b", NULL};
  size_t sizes[2] = {3, 1};
  CHECK(GearboxTensorType(words) == kGearboxString && GearboxTensorData(words) == NULL);
  FAILS(GearboxTensorWrite(words, file, 0), kGearboxInvalid, "holds strings");
  FAILS(GearboxTensorWriteStrings(words, strings, sizes, 1), kGearboxInvalid, "2 strings, not 1");
  FAILS(GearboxTensorWriteStrings(words, strings, sizes, 2), kGearboxInvalid, "string 1 is null");
  sizes[1] = 0;
  OK(GearboxTensorWriteStrings(words, strings, sizes, 2));
  OK(GearboxRunnerRun(echo));
  sizes[0] = sizes[1] = 9;
  strings[0] = NULL;
  OK(GearboxTensorReadStrings(GearboxRunnerOutput(echo, 0), strings, sizes, 2));
  CHECK(sizes[0] == 3 && memcmp(strings[0], "a\0b", 3) == 0 && sizes[1] == 0);
  GearboxRunnerDelete(echo);

  GearboxOptions* options = GearboxOptionsCreate();
  const int32_t five = 5;
  OK(GearboxOptionsSet(options, "signature", "real"));
  OK(GearboxOptionsSetInputShape(options, 0, &five, 1));
  runner = Open("model.tflite", NULL, options);
  CHECK(GearboxTensorByteSize(GearboxRunnerOutput(runner, 0)) == 5 * sizeof(float));
  GearboxRunnerDelete(runner);
}

static float NextState(GearboxRunner* runner) {
  *(float*)GearboxTensorData(GearboxRunnerInput(runner, 0)) = 1;
  OK(GearboxRunnerRun(runner));
  return *(const float*)GearboxTensorData(GearboxRunnerOutput(runner, 0));
}

static void State(void) {
  GearboxRunner* runner = Open("counter.tflite", NULL, NULL);
  CHECK(NextState(runner) == 1);
  CHECK(NextState(runner) == 2);
  OK(GearboxRunnerResetState(runner));
  CHECK(NextState(runner) == 1);
  GearboxRunnerDelete(runner);
}

static void Carry(void) {
  GearboxRunner* runner = Open("model.tflite", NULL, NULL);
  GearboxTensor* x = GearboxRunnerInput(runner, 0);
  GearboxTensor* y = GearboxRunnerOutput(runner, 0);
  FAILS(GearboxRunnerCarryOverByName(runner), kGearboxInvalid, "no output of a signature");
  FAILS(GearboxTensorCarryOver(x, y), kGearboxInvalid, "cannot be carried over to output 0");
  OK(GearboxTensorCarryOver(y, x));
  CHECK(NextState(runner) == 2);
  OK(GearboxRunnerRun(runner));
  CHECK(*(const float*)GearboxTensorData(x) == 4);
  OK(GearboxRunnerResetState(runner));
  CHECK(*(const float*)GearboxTensorData(x) == 0);
  GearboxRunnerDelete(runner);
}

static void Count(void* count) { ++*(int*)count; }

static GearboxRunner* OpenAndForget(GearboxModel* model) {
  GearboxRunner* runner;
  OK(GearboxRunnerOpen(model, NULL, NULL, &runner));
  GearboxModelDelete(model);
  CheckDoubles(runner);
  return runner;
}

static void Models(void) {
  GearboxModel* model;
  size_t size = Load("model.tflite");
  int releases = 0;
  OK(GearboxModelFromBuffer(file, size, Count, &releases, &model));
  GearboxRunner* runner = OpenAndForget(model);
  CHECK(releases == 0);
  GearboxRunnerDelete(runner);
  CHECK(releases == 1);
  FAILS(GearboxModelFromBuffer(file, size / 2, Count, &releases, &model), kGearboxInvalid, "");
  REFUSES_NULL(GearboxModelFromBuffer(NULL, size, Count, &releases, &model));
  CHECK(releases == 3 && model == NULL);
  FAILS(GearboxModelFromBuffer(file, SIZE_MAX, NULL, NULL, &model), kGearboxOverLimit, "at most");

  OK(GearboxModelFromBuffer(file, size, NULL, NULL, &model));
  memset(file, 0, size);
  GearboxRunnerDelete(OpenAndForget(model));

  const int archive = open("archive", O_RDONLY);
  FAILS(GearboxModelFromDescriptor(archive, 13, 1 << 20, &model), kGearboxInvalid, "");
  FAILS(GearboxModelFromDescriptor(archive, UINT64_MAX, 1, &model), kGearboxInvalid, "past");
  FAILS(GearboxModelFromDescriptor(-1, 0, size, &model), kGearboxInvalid, "");
  OK(GearboxModelFromDescriptor(archive, 13, size, &model));
  close(archive);
  GearboxRunnerDelete(OpenAndForget(model));
  FAILS(GearboxModelFromFile("absent.tflite", &model), kGearboxUnavailable, "absent.tflite");

  OK(GearboxModelFromFile("unknown_op.tflite", &model));
  FAILS(GearboxRunnerOpen(model, NULL, NULL, &runner), kGearboxUnsupported, "Unknown");
  GearboxModelDelete(model);
}

static void Settings(void) {
  const char* const paths[] = {"policy.json", "policy.fb", "utf16.json"};
  GearboxSettings* settings;
  for (size_t i = 0; i < 3; ++i) {
    GearboxRunner* runner = Open("model.tflite", paths[i], NULL);
    PrintRecord(runner);
    GearboxRunnerDelete(runner);
  }
  const char typo[] = "{\"delegat\": 4}", unversioned[] = "{\"candidates\": [{\"name\": \"a\"}]}";
  FAILS(GearboxSettingsFromBuffer(typo, strlen(typo), NULL, &settings), kGearboxInvalid, "1:2:");
  FAILS(GearboxSettingsFromBuffer(unversioned, strlen(unversioned), NULL, &settings),
        kGearboxInvalid, "policy_version");
  FAILS(GearboxSettingsFromBuffer("{}", 2, "Polic", &settings), kGearboxInvalid, "Polic");
  FAILS(GearboxSettingsFromBuffer(file, SIZE_MAX, NULL, &settings), kGearboxOverLimit, "at most");
  FAILS(GearboxSettingsFromBuffer(file, Load("policy.fb") / 2, NULL, &settings), kGearboxInvalid,
        "");
  FAILS(GearboxSettingsFromFile("absent.json", NULL, &settings), kGearboxUnavailable, "absent");
  FAILS(GearboxSettingsFromFile("model.tflite", NULL, &settings), kGearboxInvalid, "model.tflite");

  GearboxOptions* options = GearboxOptionsCreate();
  FAILS(GearboxOptionsSet(options, "statedir", ""), kGearboxInvalid, "there are state_dir");
  FAILS(GearboxOptionsSet(options, "threads", "0"), kGearboxInvalid, "from 1 to 256");
  GearboxOptionsDelete(options);
}

// Prints the events, the record and the experiment's log.
static void Policy(void) {
  GearboxOptions* options = GearboxOptionsCreate();
  const float sample[6] = {1, 2, 3, 4, 5, 1000};
  const void* const inputs[] = {sample};
  const size_t size = sizeof sample;
  OK(GearboxOptionsSet(options, "state_dir", "state"));
  OK(GearboxOptionsSet(options, "threads", "2"));
  OK(GearboxOptionsSet(options, "app.tier", "free"));
  OK(GearboxOptionsSet(options, "device.tflite.gpu_model", "Mali-G72"));
  OK(GearboxOptionsSet(options, "arm.trial", "second"));
  OK(GearboxOptionsSet(options, "dimension.version", "3.2"));
  OK(GearboxOptionsAddSample(options, inputs, &size, 1));
  OK(GearboxOptionsSetListener(options, PrintAndDelete, NULL));
  GearboxRunner* runner = Open("model.tflite", "policy.json", options);
  OK(GearboxRunnerSettle(runner));
  CheckDoubles(runner);
  OK(GearboxRunnerLogMetric(runner, "energy", kGearboxLowerIsBetter, 0.5));
  OK(GearboxRunnerLogMetric(runner, "sales", kGearboxHigherIsBetter | kGearboxTotalPerDevice, 2));
  FAILS(GearboxRunnerLogMetric(runner, "energy", 0, 1), kGearboxInvalid, "cannot be 0");
  FAILS(GearboxRunnerLogMetric(runner, "a b", kGearboxLowerIsBetter, 1), kGearboxInvalid, "'a b'");
  PrintRecord(runner);
  GearboxRunnerDelete(runner);

  GearboxText *lines, *warnings;
  OK(GearboxExportEvents("state", &lines, &warnings));
  CHECK(strcmp(GearboxTextData(warnings), "[]") == 0);
  GearboxTextDelete(warnings);
  OK(GearboxAcknowledgeEvents("state", GearboxTextData(lines)));
  PrintAndDelete(NULL, lines);
  OK(GearboxExportEvents("state", &lines, NULL));
  CHECK(*GearboxTextData(lines) == '\0');
  GearboxTextDelete(lines);
}

// variants.json would use "first", or else "second".
static void Variants(void) {
  for (int way = 0; way < 3; ++way) {
    GearboxOptions* options = GearboxOptionsCreate();
    OK(GearboxOptionsSet(options, "variant.second", "model.tflite"));
    if (way > 0) {
      GearboxModel* other;
      OK(GearboxModelFromFile("other.tflite", &other));
      OK(GearboxOptionsAddModelVariant(options, "first", other, way == 2));
      GearboxModelDelete(other);
    }
    GearboxRunner* runner = Open("model.tflite", "variants.json", options);
    OK(GearboxRunnerRun(runner));
    PrintRecord(runner);
    GearboxRunnerDelete(runner);
  }
}

static void PrintQuarantines(void) {
  GearboxText* list;
  OK(GearboxListQuarantines("state", &list));
  PrintAndDelete(NULL, list);
}

// liar.json has one candidate, which gives wrong numbers.
static void Quarantines(void) {
  GearboxOptions* options = GearboxOptionsCreate();
  OK(GearboxOptionsSet(options, "state_dir", "state"));
  OK(GearboxOptionsSet(options, "model_name", "doubler"));
  GearboxRunner* runner = Open("model.tflite", "liar.json", options);
  CheckDoubles(runner);
  GearboxRunnerDelete(runner);
  OK(GearboxReportProcessExit("state", 1, 5));
  OK(GearboxClearQuarantines("state", "other"));
  PrintQuarantines();
  OK(GearboxClearQuarantines("state", NULL));
  PrintQuarantines();

  GearboxEnableValidation(0);
  runner = Open("model.tflite", "liar.json", NULL);
  PrintRecord(runner);
  GearboxRunnerDelete(runner);
}

static void* Replace(void* runner) {
  const char* const texts[] = {"{delegate: XNNPACK}", "{disable_default_delegates: true}"};
  for (int i = 0; i < 10; ++i) {
    GearboxSettings* settings;
    GearboxText* record;
    OK(GearboxSettingsFromBuffer(texts[i % 2], strlen(texts[i % 2]), NULL, &settings));
    OK(GearboxRunnerReplaceSettings(runner, settings));
    GearboxSettingsDelete(settings);
    OK(GearboxRunnerRecord(runner, &record));
    CHECK(strstr(GearboxTextData(record), i % 2 ? "\"delegate\":\"cpu" : "\"delegate\":\"xnn"));
    GearboxTextDelete(record);
  }
  return NULL;
}

static void Threads(void) {
  GearboxRunner* runner = Open("model.tflite", NULL, NULL);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, Replace, runner) == 0);
  for (int i = 0; i < 500; ++i) CheckDoubles(runner);
  pthread_join(thread, NULL);
  CheckDoubles(runner);
  GearboxRunnerDelete(runner);
}

static void NoteCode(void* code, GearboxError* error) {
  *(int32_t*)code = GearboxErrorCode(error);
  GearboxErrorDelete(error);
}

static void FrameLoop(void) {
  GearboxRunner* runner = Open("model.tflite", NULL, NULL);
  GearboxTensor* x = GearboxRunnerInput(runner, 0);
  GearboxTensor* y = GearboxRunnerOutput(runner, 0);
  CheckDoubles(runner);
  const float* own = GearboxTensorData(y);
  GearboxMemory* held = GearboxTensorHoldData(y);
  CHECK(held != NULL && !GearboxTensorIsCarried(y) && !GearboxTensorIsDynamic(y));
  float frames[2][32] = {{0}}, results[32];
  int32_t code = -1;
  OK(GearboxTensorBindBuffer(y, results, sizeof results));
  for (int frame = 0; frame < 9; ++frame) {
    frames[frame % 2][5] = (float)frame;
    OK(GearboxTensorBindBuffer(x, frames[frame % 2], sizeof *frames));
    CHECK(frame == 0 || (code == kGearboxOk && results[5] == (float)(2 * (frame - 1))));
    if (frame == 4) OK(GearboxRunnerTrimMemory(runner));
    OK(GearboxRunnerRunAsync(runner, frame < 8 ? -1 : 0, NoteCode, &code));
  }
  OK(GearboxRunnerWait(runner));
  CHECK(code == kGearboxDeadlineExceeded && GearboxTensorData(y) == results);
  FAILS(GearboxRunnerRunWithTimeout(runner, 0), kGearboxDeadlineExceeded, "deadline");
  OK(GearboxRunnerRunWithTimeout(runner, INT64_MAX));
  CHECK(results[5] == 16 && GearboxTensorHoldData(y) == NULL);
  FAILS(GearboxTensorBindBuffer(x, frames, 23), kGearboxInvalid, "takes 24 bytes");
  GearboxRunnerDelete(runner);
  CHECK(own[1] == 4);
  GearboxMemoryDelete(held);
}

static GearboxRunner* to_cancel;

static TfLiteStatus PrepareNegation(TfLiteContext* context, TfLiteNode* node) {
  return context->ResizeTensor(context, &context->tensors[node->outputs->data[0]],
                               TfLiteIntArrayCopy(context->tensors[node->inputs->data[0]].dims));
}

static TfLiteStatus Negate(TfLiteContext* context, TfLiteNode* node) {
  *context->tensors[node->outputs->data[0]].data.f =
      -*context->tensors[node->inputs->data[0]].data.f;
  if (to_cancel == NULL) return kTfLiteOk;
  OK(GearboxRunnerCancel(to_cancel));
  return kTfLiteCancelled;
}

static GearboxOptions* WithNegation(void) {
  GearboxOptions* options = GearboxOptionsCreate();
  TfLiteRegistration kernel = {.prepare = PrepareNegation};
  FAILS(GearboxOptionsAddCustomOp(options, "Unknown", &kernel, 1, 1), kGearboxInvalid, "no invoke");
  kernel.invoke = Negate;
  FAILS(GearboxOptionsAddCustomOp(options, "Unknown", &kernel, 1, INT32_MAX), kGearboxInvalid,
        "versions");
  OK(GearboxOptionsAddCustomOp(options, "Unknown", &kernel, 1, 1));
  return options;
}

static void CustomOp(void) {
  GearboxRunner* runner = Open("unknown_op.tflite", NULL, WithNegation());
  *(float*)GearboxTensorData(GearboxRunnerInput(runner, 0)) = 3;
  OK(GearboxRunnerRun(runner));
  CHECK(*(float*)GearboxTensorData(GearboxRunnerOutput(runner, 0)) == -3);
  to_cancel = runner;
  FAILS(GearboxRunnerRun(runner), kGearboxCancelled, "cancelled");
  GearboxRunnerDelete(runner);
}

// The op would cancel its run if it were called in this process.
static void Isolation(void) {
  GearboxOptions* options = WithNegation();
  OK(GearboxOptionsSet(options, "trace", "isolated.pftrace"));
  GearboxRunner* runner = to_cancel = Open("unknown_op.tflite", "isolated.json", options);
  void* buffer;
  size_t capacity;
  GearboxMemory* memory;
  OK(GearboxMemoryCreate(sizeof(float), &buffer, &capacity, &memory));
  OK(GearboxTensorBindBuffer(GearboxRunnerInput(runner, 0), buffer, capacity));
  *(float*)buffer = 3;
  OK(GearboxRunnerRun(runner));
  CHECK(*(float*)GearboxTensorData(GearboxRunnerOutput(runner, 0)) == -3);
  GearboxRunnerDelete(runner);
  GearboxMemoryDelete(memory);
}

static GearboxSettings* Parse(const char* json) {
  GearboxSettings* settings;
  OK(GearboxSettingsFromBuffer(json, strlen(json), NULL, &settings));
  return settings;
}

static int IsOn(GearboxRunner* runner, const char* candidate) {
  GearboxText* record;
  char wanted[64];
  OK(GearboxRunnerRecord(runner, &record));
  snprintf(wanted, sizeof wanted, "{\"candidate\":\"%s\",", candidate);
  const int is_on = strncmp(GearboxTextData(record), wanted, strlen(wanted)) == 0;
  GearboxTextDelete(record);
  return is_on;
}

static int32_t Judge(void* answer, size_t position, const GearboxTensor* actual,
                     const GearboxTensor* expected) {
  float values[2][6];
  CHECK(position == 0 && strcmp(GearboxTensorName(actual), "y") == 0);
  CHECK(GearboxTensorType(actual) == kGearboxFloat32 && GearboxTensorDim(expected, 1) == 3);
  CHECK(GearboxTensorDeclaredDim(actual, 1) == 3 && GearboxTensorHoldData(actual) == NULL);
  if (GearboxTensorByteSize(actual) == sizeof *values) {
    OK(GearboxTensorRead(actual, values[0], sizeof *values));
    OK(GearboxTensorRead(expected, values[1], sizeof *values));
    CHECK(values[0][0] == values[1][0] || values[1][0] == 99);
  }
  return *(int32_t*)answer;
}

// Whether an honest delegate passes validation. The golden output of 1 is `doubled`.
static int Passes(float doubled, int32_t judgement) {
  const float input[6] = {1}, output[6] = {doubled};
  const void *inputs[] = {input}, *outputs[] = {output};
  const size_t size = sizeof input;
  GearboxOptions* options = GearboxOptionsCreate();
  OK(GearboxOptionsSet(options, "state_dir", "off"));
  OK(GearboxOptionsAddGoldenSample(options, inputs, &size, 1, outputs, &size, 1));
  OK(GearboxOptionsSetJudge(options, judgement < 0 ? NULL : Judge, &judgement));
  GearboxRunner* runner = Open("model.tflite", "honest.json", options);
  const int passes = IsOn(runner, "honest");
  GearboxRunnerDelete(runner);
  return passes;
}

static void Validation(void) {
  CHECK(Passes(2, -1) && !Passes(99, -1));
  CHECK(Passes(2, kGearboxUseTolerance) && !Passes(99, kGearboxUseTolerance));
  CHECK(Passes(99, kGearboxRight) && !Passes(2, kGearboxWrong) && !Passes(2, 77));
}

static int32_t ReadPower(void* is_saving, const char* variable) {
  return strcmp(variable, "gearbox.power_saving") == 0 ? *(int32_t*)is_saving : -1;
}

static void Service(void) {
  GearboxSettings* policy = Parse(
      "{policy_version: 1, candidates: [{name: 'a'}, {name: 'b'}, {name: 'c'}], rules: ["
      "{when: [{variable: 'gearbox.power_saving', equals: 'true'}], prefer: ['c']},"
      "{when: [{variable: 'model.name', equals: 'first', not: true}], deny: ['a']},"
      "{when: [{variable: 'app.calm'}], deny: ['a', 'b']}]}");
  GearboxOptions* options = GearboxOptionsCreate();
  GearboxService* service;
  GearboxModel* model;
  GearboxRunner *first, *second;
  int32_t is_saving = 0;
  const char *name = "app.calm", *value = "1", *none = NULL;
  FAILS(GearboxOptionsSet(options, "max_threads", "0"), kGearboxInvalid, "from 1 to 256");
  OK(GearboxOptionsSet(options, "max_threads", "2"));
  OK(GearboxServiceCreate(policy, options, &service));
  OK(GearboxModelFromFile("model.tflite", &model));
  OK(GearboxOptionsSet(options, "model_name", "first"));
  OK(GearboxOptionsSet(options, "target_run_us", "5000"));
  OK(GearboxOptionsSet(options, "power_state_ms", "3600000"));
  OK(GearboxOptionsSetPowerReader(options, ReadPower, &is_saving));
  OK(GearboxServiceOpenRunner(service, model, options, &first));
  OK(GearboxOptionsSet(options, "model_name", "second"));
  OK(GearboxServiceOpenRunner(service, model, options, &second));
  CHECK(IsOn(first, "a") && IsOn(second, "b"));
  OK(GearboxServiceUpdateAttributes(service, &name, &value, 1));
  OK(GearboxRunnerUpdateAttributes(first, &name, &none, 1));
  CHECK(IsOn(first, "a") && IsOn(second, "c"));
  is_saving = 1;
  OK(GearboxRunnerSettle(first));
  CHECK(IsOn(first, "c"));
  GearboxSettingsDelete(policy);
  policy = Parse("{policy_version: 1, candidates: [{name: 'd'}]}");
  OK(GearboxServiceReplaceSettings(service, policy));
  OK(GearboxServiceTrimMemory(service));
  REFUSES_NULL(GearboxServiceUpdateAttributes(service, &none, &value, 1));
  GearboxServiceDelete(service);
  CHECK(IsOn(first, "d") && IsOn(second, "d"));
  CheckDoubles(second);
  GearboxRunnerDelete(first);
  GearboxRunnerDelete(second);
  GearboxModelDelete(model);
  GearboxSettingsDelete(policy);
  GearboxOptionsDelete(options);
}

static GearboxOptions* UpdateOptions(void) {
  GearboxOptions* options = GearboxOptionsCreate();
  file[Load("release.pub")] = 0;
  OK(GearboxOptionsSet(options, "state_dir", "state"));
  OK(GearboxOptionsSet(options, "update_key", file));
  OK(GearboxOptionsSet(options, "update_folder", "caches"));
  OK(GearboxOptionsSet(options, "update_library", "libvendor.so"));
  return options;
}

// update.fb is update.json, signed.
static void Updates(void) {
  GearboxSettings *update, *not_signed;
  GearboxText* lines;
  int32_t result;
  GearboxOptions* options = UpdateOptions();
  OK(GearboxSettingsFromFile("update.json", NULL, &not_signed));
  OK(GearboxSettingsFromBuffer(file, Load("update.fb"), NULL, &update));
  FAILS(GearboxStoreUpdate(NULL, not_signed, options, &result), kGearboxInvalid, "not signed");
  CHECK(result == 0);
  OK(GearboxStoreUpdate(NULL, update, options, &result));
  CHECK(result == kGearboxUpdateStored);
  OK(GearboxStoreUpdate(NULL, update, options, &result));
  CHECK(result == kGearboxUpdateAlreadyHeld);
  REFUSES_NULL(GearboxStoreUpdate(NULL, NULL, options, NULL));
  REFUSES_NULL(GearboxExportUpdateEvents(NULL, &lines, NULL));
  FAILS(GearboxOptionsSet(options, "update_key", "AAAA"), kGearboxInvalid, "Ed25519 public key");
  FAILS(GearboxStoreUpdate(NULL, update, options, NULL), kGearboxInvalid, "the app's key 2");
  GearboxOptionsDelete(options);

  GearboxRunner* runner = Open("model.tflite", NULL, UpdateOptions());
  FAILS(GearboxRunnerReplaceSettings(runner, not_signed), kGearboxInvalid, "not signed");
  CheckDoubles(runner);
  PrintRecord(runner);
  OK(GearboxExportUpdateEvents("state", &lines, NULL));
  OK(GearboxAcknowledgeEvents("state", GearboxTextData(lines)));
  PrintAndDelete(NULL, lines);
  OK(GearboxExportUpdateEvents("state", &lines, NULL));
  PrintAndDelete(NULL, lines);
  GearboxRunnerDelete(runner);
  GearboxSettingsDelete(update);
  GearboxSettingsDelete(not_signed);
}

static void NullErrors(GearboxRunner* runner, GearboxOptions* options, GearboxTensor* tensor) {
  GearboxSettings* settings;
  GearboxModel* model;
  GearboxRunner* other;
  GearboxText* text;
  const void* const no_input[] = {NULL};
  size_t size = 1;
  REFUSES_NULL(GearboxSettingsFromFile(NULL, NULL, &settings));
  REFUSES_NULL(GearboxSettingsFromBuffer(NULL, 0, NULL, &settings));
  REFUSES_NULL(GearboxSettingsFromBuffer("{}", 2, NULL, NULL));
  REFUSES_NULL(GearboxModelFromFile(NULL, &model));
  REFUSES_NULL(GearboxModelFromDescriptor(0, 0, 0, NULL));
  REFUSES_NULL(GearboxOptionsSet(options, NULL, ""));
  REFUSES_NULL(GearboxOptionsSet(options, "unit_id", NULL));
  REFUSES_NULL(GearboxOptionsSetInputShape(options, 0, NULL, 1));
  REFUSES_NULL(GearboxOptionsAddSample(options, no_input, NULL, 1));
  REFUSES_NULL(GearboxOptionsAddSample(options, no_input, &size, 1));
  REFUSES_NULL(GearboxOptionsSetListener(NULL, NULL, NULL));
  REFUSES_NULL(GearboxRunnerOpen(NULL, NULL, options, &other));
  REFUSES_NULL(GearboxRunnerOpenSignature(runner, NULL, &other));
  REFUSES_NULL(GearboxRunnerAllocate(NULL));
  REFUSES_NULL(GearboxRunnerRun(NULL));
  REFUSES_NULL(GearboxRunnerRunWithTimeout(NULL, 1));
  REFUSES_NULL(GearboxRunnerRunAsync(runner, 1, NULL, NULL));
  REFUSES_NULL(GearboxRunnerWait(NULL));
  REFUSES_NULL(GearboxRunnerCancel(NULL));
  REFUSES_NULL(GearboxRunnerTrimMemory(NULL));
  REFUSES_NULL(GearboxRunnerUpdateAttributes(runner, NULL, NULL, 1));
  REFUSES_NULL(GearboxServiceCreate(NULL, options, NULL));
  REFUSES_NULL(GearboxServiceOpenRunner(NULL, NULL, options, &other));
  REFUSES_NULL(GearboxServiceReplaceSettings(NULL, NULL));
  REFUSES_NULL(GearboxServiceTrimMemory(NULL));
  REFUSES_NULL(GearboxTensorBindBuffer(NULL, NULL, 0));
  REFUSES_NULL(GearboxOptionsAddCustomOp(options, "a", NULL, 1, 1));
  REFUSES_NULL(GearboxOptionsAddGoldenSample(options, no_input, &size, 0, no_input, &size, 1));
  REFUSES_NULL(GearboxOptionsSetJudge(NULL, NULL, NULL));
  REFUSES_NULL(GearboxOptionsSetPowerReader(NULL, NULL, NULL));
  REFUSES_NULL(GearboxRunnerCarryOverByName(NULL));
  REFUSES_NULL(GearboxTensorCarryOver(NULL, tensor));
  REFUSES_NULL(GearboxRunnerResetState(NULL));
  REFUSES_NULL(GearboxRunnerSettle(NULL));
  REFUSES_NULL(GearboxRunnerReplaceSettings(runner, NULL));
  REFUSES_NULL(GearboxRunnerRecord(runner, NULL));
  REFUSES_NULL(GearboxTensorWrite(tensor, NULL, 24));
  REFUSES_NULL(GearboxTensorRead(tensor, NULL, 24));
  REFUSES_NULL(GearboxTensorResize(tensor, NULL, 2));
  REFUSES_NULL(GearboxTensorWriteStrings(tensor, NULL, &size, 1));
  REFUSES_NULL(GearboxTensorReadStrings(tensor, NULL, &size, 1));
  REFUSES_NULL(GearboxRunnerLogMetric(runner, NULL, kGearboxLowerIsBetter, 1));
  REFUSES_NULL(GearboxOptionsAddModelVariant(NULL, "a", NULL, 0));
  REFUSES_NULL(GearboxExportEvents(NULL, &text, &text));
  REFUSES_NULL(GearboxAcknowledgeEvents("state", NULL));
  REFUSES_NULL(GearboxListQuarantines("state", NULL));
  REFUSES_NULL(GearboxClearQuarantines(NULL, NULL));
  REFUSES_NULL(GearboxReportProcessExit(NULL, 1, 5));
  CHECK(!GearboxRunnerFindInput(runner, NULL) && !GearboxRunnerFindOutput(runner, NULL));
}

static void CountRelease(void* count) { ++*(int*)count; }

// "bundle" holds model.tflite, a second model and a tokenizer.
static void Bundles(void) {
  GearboxModel* model;
  GearboxBundle* bundle;
  GearboxRunner* runner;
  FAILS(GearboxModelFromFile("bundle", &model), kGearboxInvalid, "name one: 'double', 'count'");
  FAILS(GearboxBundleFromFile("absent", &bundle), kGearboxUnavailable, "absent: cannot open");
  FAILS(GearboxBundleFromFile("policy.json", &bundle), kGearboxInvalid, "not a zip archive");
  const size_t size = Load("bundle");
  for (int way = 0; way < 3; ++way) {
    int released = 0;
    const int descriptor = open("bundle", O_RDONLY);
    OK(way == 0   ? GearboxBundleFromFile("bundle", &bundle)
       : way == 1 ? GearboxBundleFromDescriptor(descriptor, 0, size, &bundle)
                  : GearboxBundleFromBuffer(file, size, CountRelease, &released, &bundle));
    close(descriptor);
    CHECK(GearboxBundleFileCount(bundle) == 3 && !GearboxBundleFileName(bundle, 3));
    CHECK(strcmp(GearboxBundleFileName(bundle, 2), "tokenizer.json") == 0);
    CHECK(GearboxBundleFileIsModel(bundle, 0) && !GearboxBundleFileIsModel(bundle, 2));
    char text[9] = {0};
    CHECK(GearboxBundleFileSize(bundle, 2) == 8);
    OK(GearboxBundleRead(bundle, "tokenizer.json", text, 8));
    CHECK(strcmp(text, "{\"a\": 1}") == 0);
    FAILS(GearboxBundleRead(bundle, "tokenizer.json", text, 7), kGearboxInvalid, "has 8 bytes");
    FAILS(GearboxBundleRead(bundle, "other", text, 8), kGearboxInvalid, "no file named 'other'");
    FAILS(GearboxModelFromBundle(bundle, NULL, &model), kGearboxInvalid, "holds 2 models");
    OK(GearboxModelFromBundle(bundle, "double", &model));
    GearboxBundleDelete(bundle);
    OK(GearboxRunnerOpen(model, NULL, NULL, &runner));
    GearboxModelDelete(model);
    CheckDoubles(runner);
    CHECK(released == 0);
    GearboxRunnerDelete(runner);
    CHECK(released == (way == 2));
  }
  REFUSES_NULL(GearboxBundleFromFile(NULL, &bundle));
  REFUSES_NULL(GearboxBundleFromBuffer(NULL, 1, NULL, NULL, &bundle));
  REFUSES_NULL(GearboxBundleRead(NULL, "a", NULL, 0));
  REFUSES_NULL(GearboxModelFromBundle(NULL, NULL, &model));
  CHECK(!GearboxBundleFileCount(NULL) && !GearboxBundleFileSize(NULL, 0));
  GearboxBundleDelete(NULL);
}

static void Nulls(void) {
  GearboxRunner* runner = Open("model.tflite", NULL, NULL);
  GearboxOptions* options = GearboxOptionsCreate();
  NullErrors(runner, options, GearboxRunnerInput(runner, 0));
  NullErrors(NULL, NULL, NULL);
  CheckDoubles(runner);
  GearboxOptionsDelete(options);
  GearboxRunnerDelete(runner);
  CHECK(!GearboxRunnerInputCount(NULL) && !GearboxRunnerOutputCount(NULL));
  CHECK(!GearboxRunnerInput(NULL, 0) && !GearboxRunnerOutput(NULL, 0));
  CHECK(!GearboxTensorName(NULL) && !GearboxTensorType(NULL) && !GearboxTensorRank(NULL));
  CHECK(!GearboxTensorDim(NULL, 0) && !GearboxTensorDeclaredDim(NULL, 0));
  CHECK(GearboxTensorScale(NULL) == 0 && !GearboxTensorZeroPoint(NULL));
  CHECK(!GearboxTensorData(NULL) && !GearboxTensorByteSize(NULL) && !*GearboxTextData(NULL));
  GearboxTextDelete(NULL);
  GearboxModelDelete(NULL);
  GearboxRunnerDelete(NULL);
  GearboxServeValidationIfAsked(2, NULL);
}

int main(int argc, char** argv) {
  GearboxOptions* ops = WithNegation();
  GearboxServeValidationWithOps(argc, argv, ops);
  GearboxOptionsDelete(ops);
  static const struct {
    const char* name;
    void (*run)(void);
  } kChecks[] = {{"tensors", Tensors},    {"signatures", Signatures},
                 {"state", State},        {"carry", Carry},
                 {"models", Models},      {"settings", Settings},
                 {"policy", Policy},      {"threads", Threads},
                 {"nulls", Nulls},        {"quarantines", Quarantines},
                 {"variants", Variants},  {"bundles", Bundles},
                 {"updates", Updates},    {"frame_loop", FrameLoop},
                 {"custom_op", CustomOp}, {"validation", Validation},
                 {"service", Service},    {"isolation", Isolation}};
  for (size_t i = 0; argc == 2 && i < sizeof kChecks / sizeof *kChecks; ++i) {
    if (strcmp(argv[1], kChecks[i].name) != 0) continue;
    kChecks[i].run();
    return 0;
  }
  return 2;
}
