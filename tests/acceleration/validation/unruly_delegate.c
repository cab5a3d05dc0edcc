// An external delegate in plain C, with the bad habits of real drivers. It runs nodes with the
// host's own kernels. Its options:
//
//   op      The builtin code of the nodes that it takes. By default it takes all.
//   log     A file to which it appends its process id when it is created, and that of any fork.
//   habit   See Indulge.
//   offset  Added to every value of the last output of each of its nodes.
//   wobble  If set, it moves one quantised value in eight by a step, as honest rounding does.

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/c/common.h"

typedef struct {
  TfLiteDelegate abi;
  int op;
  char log[512];
  char habit[32];
  float offset;
  int wobbles;
} Unruly;

static void Log(const Unruly* self, pid_t id) {
  FILE* file = self->log[0] != 0 ? fopen(self->log, "a") : NULL;
  if (file == NULL) return;
  fprintf(file, "%d\n", (int)id);
  fclose(file);
}

static int Has(const Unruly* self, const char* habit) { return strcmp(self->habit, habit) == 0; }

static int IsFirstEver(const Unruly* self) {
  FILE* file = fopen(self->log, "r");
  int id = 0;
  if (file == NULL) return 0;
  const int is_first = fscanf(file, "%d", &id) == 1 && id == getpid();
  fclose(file);
  return is_first;
}

static void Indulge(const Unruly* self) {
  if (Has(self, "chatter")) {
    for (int i = 0; i < 20000; ++i) puts("driver: all is well, and here is a long line to say so");
  }
  if (Has(self, "fork_and_crash") || Has(self, "fork_and_hang")) {
    const pid_t id = fork();
    if (id != 0) Log(self, id);
    while (id == 0 || Has(self, "fork_and_hang")) pause();
    fputs("driver: out of widgets\n", stderr);
    abort();
  }
  if (Has(self, "fork_and_return") && fork() != 0) sleep(20);
  if (Has(self, "exit")) _exit(0);
  if (Has(self, "crash_at_exit")) atexit(abort);
  if (Has(self, "killed_once") && IsFirstEver(self)) raise(SIGKILL);
  // These three last while there is a file "unwell" in the working folder.
  if (access("unwell", F_OK) == 0) {
    while (Has(self, "hang")) pause();
    if (Has(self, "killed")) raise(SIGKILL);
    if (Has(self, "out_of_memory") &&
        mmap(NULL, (size_t)1 << 60, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) {
      abort();
    }
  }
  if (Has(self, "scribble") && write(3, "sixteen bytes or more of text", 29) < 0) abort();
}

static void Disturb(const Unruly* self, TfLiteTensor* tensor) {
  for (size_t i = 0; tensor->type == kTfLiteFloat32 && i < tensor->bytes / 4; ++i) {
    tensor->data.f[i] += self->offset;
  }
  for (size_t i = 0; tensor->type == kTfLiteInt32 && i < tensor->bytes / 4; ++i) {
    tensor->data.i32[i] += (int)self->offset;
  }
  for (size_t i = 0; tensor->type == kTfLiteInt8 && i < tensor->bytes; ++i) {
    int value = tensor->data.int8[i] + (int)self->offset;
    if (self->wobbles && i % 8 == 3 && abs(value) < 127) value += i % 16 == 3 ? 1 : -1;
    tensor->data.int8[i] = (int8_t)(value > 127 ? 127 : value < -128 ? -128 : value);
  }
}

static const TfLiteIntArray* NodesOf(const TfLiteNode* partition) {
  return ((const TfLiteDelegateParams*)partition->builtin_data)->nodes_to_replace;
}

static TfLiteIntArray* NewArray(int capacity) {
  return calloc(1, sizeof(TfLiteIntArray) + capacity * sizeof(int));
}

static int Holds(const TfLiteIntArray* array, int value) {
  for (int i = 0; i < array->size; ++i) {
    if (array->data[i] == value) return 1;
  }
  return 0;
}

// What passes between its nodes becomes temporaries.
static TfLiteStatus PreparePartition(TfLiteContext* context, TfLiteNode* partition) {
  TfLiteIntArray* inner = NewArray((int)context->tensors_size);
  for (int i = 0; i < NodesOf(partition)->size; ++i) {
    TfLiteNode* node;
    TfLiteRegistration* kernel;
    context->GetNodeAndRegistration(context, NodesOf(partition)->data[i], &node, &kernel);
    for (int k = 0; k < node->outputs->size; ++k) {
      const int tensor = node->outputs->data[k];
      if (!Holds(partition->outputs, tensor)) inner->data[inner->size++] = tensor;
    }
    for (int k = 0; node->temporaries != NULL && k < node->temporaries->size; ++k) {
      inner->data[inner->size++] = node->temporaries->data[k];
    }
  }
  free(partition->temporaries);
  partition->temporaries = inner;
  return kTfLiteOk;
}

static TfLiteStatus InvokePartition(TfLiteContext* context, TfLiteNode* partition) {
  for (int i = 0; i < NodesOf(partition)->size; ++i) {
    TfLiteNode* node;
    TfLiteRegistration* kernel;
    context->GetNodeAndRegistration(context, NodesOf(partition)->data[i], &node, &kernel);
    if (kernel->invoke(context, node) != kTfLiteOk) return kTfLiteError;
    Disturb(partition->delegate->data_,
            &context->tensors[node->outputs->data[node->outputs->size - 1]]);
  }
  return kTfLiteOk;
}

static TfLiteStatus Apply(TfLiteContext* context, TfLiteDelegate* delegate) {
  const Unruly* self = delegate->data_;
  TfLiteIntArray* plan;
  if (context->GetExecutionPlan(context, &plan) != kTfLiteOk) return kTfLiteError;
  TfLiteIntArray* taken = NewArray(plan->size);
  for (int i = 0; i < plan->size; ++i) {
    TfLiteNode* node;
    TfLiteRegistration* kernel;
    context->GetNodeAndRegistration(context, plan->data[i], &node, &kernel);
    if (self->op < 0 || kernel->builtin_code == self->op)
      taken->data[taken->size++] = plan->data[i];
  }
  const TfLiteRegistration partition = {
      .prepare = PreparePartition, .invoke = InvokePartition, .custom_name = "Unruly"};
  const TfLiteStatus status =
      context->ReplaceNodeSubsetsWithDelegateKernels(context, partition, taken, delegate);
  free(taken);
  return status;
}

// NOLINTBEGIN(readability-identifier-naming): the ABI's names.
TfLiteDelegate* tflite_plugin_create_delegate(char** keys, char** values, size_t count,
                                              void (*report_error)(const char*)) {
  (void)report_error;
  Unruly* self = calloc(1, sizeof(Unruly));
  self->abi.data_ = self;
  self->abi.Prepare = Apply;
  self->op = -1;
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(keys[i], "op") == 0) self->op = atoi(values[i]);
    if (strcmp(keys[i], "log") == 0) snprintf(self->log, sizeof self->log, "%s", values[i]);
    if (strcmp(keys[i], "habit") == 0) snprintf(self->habit, sizeof self->habit, "%s", values[i]);
    if (strcmp(keys[i], "offset") == 0) self->offset = strtof(values[i], NULL);
    if (strcmp(keys[i], "wobble") == 0) self->wobbles = 1;
  }
  Log(self, getpid());
  if (Has(self, "offset_once") && !IsFirstEver(self)) self->offset = 0;
  Indulge(self);
  return &self->abi;
}

void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) { free(delegate->data_); }
// NOLINTEND(readability-identifier-naming)
