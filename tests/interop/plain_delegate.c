// A delegate library as a stranger might write it: plain C, with its own declarations of the ABI
// and nothing imported from its host. It takes float32 ADD on operands of one rank, which
// it trusts to have one shape.
//
// Options: "offset" is added to each sum, to show who computed it; "op" takes a custom op instead,
// as the error function; "log" names a file that gets a line for each option and each stage; "fail"
// and "crash" name a stage; "flags" are the delegate's; "style:opaque" makes it an opaque delegate
// that carries its own copy of the opaque API, as those built with LiteRT's recipe do.
// "takes:all" claims every node, for tests that make it fail before it computes.
// "replaces:singly" hands over one node at a time.

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int size;
  int data[];
} Ints;

typedef struct {
  int type;
  float* data;
  Ints* dims;
  int32_t unused_quantization[2];
  int allocation_type;
  size_t bytes;
  void* unused[8];
} Tensor;

typedef struct {
  Ints *inputs, *outputs, *intermediates, *temporaries;
  void *user_data, *builtin_data;
} Node;

typedef struct Context Context;
typedef struct Delegate Delegate;

typedef struct {
  const char* custom_name;
  int version;
  void* (*init)(Context*, const char*, size_t);
  void (*free)(Context*, void*);
  int (*prepare)(Context*, Node*);
  int (*invoke)(Context*, Node*);
  void* async_kernel;
  int32_t builtin_code;
  int node_index;
  uint64_t inplace;
  void* with_data[6];
} Operator;

typedef struct {
  void* (*init)(Context*, const char*, size_t);
  void (*free)(Context*, void*);
  int (*prepare)(Context*, Node*);
  int (*invoke)(Context*, Node*);
  void* profiling_string;
  int32_t builtin_code;
  const char* custom_name;
  int version;
  Operator* external;
  void* async_kernel;
  uint64_t inplace;
} Registration;

struct Context {
  size_t tensors_size;
  int (*GetExecutionPlan)(Context*, Ints**);
  Tensor* tensors;
  void* impl;
  int (*ResizeTensor)(Context*, Tensor*, Ints*);
  void (*ReportError)(Context*, const char*, ...);
  void* AddTensors;
  int (*GetNodeAndRegistration)(Context*, int, Node**, Registration**);
  int (*ReplaceNodes)(Context*, Registration, const Ints*, Delegate*);
};

typedef struct {
  void* data;
  int (*Prepare)(Context*, Delegate*, void*);
  void* buffer_functions[3];
  int64_t flags;
} Builder;

struct Delegate {
  void* data;
  int (*Prepare)(Context*, Delegate*);
  void* buffer_functions[3];
  int64_t flags;
  Builder* builder;
};

typedef struct {
  Delegate delegate;
  Builder builder;
  float offset;
  int takes_all, one_by_one;
  char op[32], fail[32], crash[32], log[1024];
} State;

typedef struct {
  int left, right, result;
} Step;

typedef struct {
  const State* state;
  int count;
  Step steps[];
} Kernel;

// C++'s operator new, since the host deletes an operator. Only opaque delegates need it.
__attribute__((weak)) void* _Znwm(size_t bytes) { return malloc(bytes); }

enum { kAdd = 0, kCustom = 32, kFloat32 = 1 };

static void Log(const State* state, const char* first, const char* second) {
  FILE* file = state->log[0] == '\0' ? NULL : fopen(state->log, "a");
  if (file == NULL) return;
  fprintf(file, second == NULL ? "%s\n" : "%s=%s\n", first, second);
  fclose(file);
}

// Returns 1 if the stage is to fail.
static int Reach(const State* state, Context* context, const char* stage) {
  Log(state, stage, NULL);
#ifndef NEVER_CRASH
  if (strcmp(state->crash, stage) == 0) abort();
#endif
  if (strcmp(state->fail, stage) != 0) return 0;
  if (context != NULL) context->ReportError(context, "told to fail at %s", stage);
  return 1;
}

static Ints* CopyInts(const Ints* source) {
  const size_t bytes = sizeof(int) * (source->size + 1);
  return memcpy(malloc(bytes), source, bytes);
}

static void* NewKernel(Context* context, const State* state, const Ints* nodes) {
  if (Reach(state, context, "init")) return (void*)(intptr_t)-1;
  Kernel* kernel = calloc(1, sizeof(Kernel) + sizeof(Step) * nodes->size);
  for (kernel->state = state; kernel->count < nodes->size; ++kernel->count) {
    Node* node;
    Registration* registration;
    context->GetNodeAndRegistration(context, nodes->data[kernel->count], &node, &registration);
    const Ints* inputs = node->inputs;
    kernel->steps[kernel->count] =
        (Step){inputs->data[0], inputs->data[inputs->size - 1], node->outputs->data[0]};
  }
  return kernel;
}

static void* InitClassic(Context* context, const char* buffer, size_t length) {
  (void)length;
  void* const* params = (void* const*)buffer;
  return NewKernel(context, params[0], params[1]);
}

static void* InitOpaque(Context* context, const char* buffer, size_t length) {
  (void)length;
  void* const* params = (void* const*)buffer;
  return NewKernel(context, params[1], params[2]);
}

static void Free(Context* context, void* kernel) {
  Reach(((Kernel*)kernel)->state, context, "free");
  free(kernel);
}

// Tensors inside the partition become temporaries, so that the host gives them memory.
static int Prepare(Context* context, Node* node) {
  const Kernel* kernel = node->user_data;
  if (Reach(kernel->state, context, "prepare")) return 1;
  if (kernel->state->takes_all) return 0;
  Ints* inner = calloc(kernel->count + 1, sizeof(int));
  free(node->temporaries);
  node->temporaries = inner;
  for (const Step* step = kernel->steps; step < kernel->steps + kernel->count; ++step) {
    Tensor* tensors = context->tensors;
    if (context->ResizeTensor(context, &tensors[step->result],
                              CopyInts(tensors[step->left].dims))) {
      return 1;
    }
    int is_output = 0;
    for (int at = 0; at < node->outputs->size; ++at) {
      is_output |= node->outputs->data[at] == step->result;
    }
    if (!is_output) inner->data[inner->size++] = step->result;
  }
  return 0;
}

static int Invoke(Context* context, Node* node) {
  const Kernel* kernel = node->user_data;
  if (Reach(kernel->state, context, "invoke")) return 1;
  for (const Step* step = kernel->steps; step < kernel->steps + kernel->count; ++step) {
    const Tensor* tensors = context->tensors;
    for (size_t at = 0; at < tensors[step->result].bytes / sizeof(float); ++at) {
      const float left = tensors[step->left].data[at];
      const float value = kernel->state->op[0] ? erff(left) : left + tensors[step->right].data[at];
      tensors[step->result].data[at] = value + kernel->state->offset;
    }
  }
  return 0;
}

static int CanTake(Context* context, const State* state, int index) {
  Node* node;
  Registration* classic;
  if (context->GetNodeAndRegistration(context, index, &node, &classic) != 0) return 0;
  if (state->takes_all) return 1;
  const Operator* op = state->delegate.builder == NULL ? NULL : classic->external;
  // Here LiteRT's copy of the opaque API would follow `impl`.
  if (state->delegate.builder != NULL && op == NULL && context->impl == NULL) abort();
  const int code = op == NULL ? classic->builtin_code : op->builtin_code;
  if (state->op[0] != '\0') {
    return code == kCustom &&
           strcmp(op == NULL ? classic->custom_name : op->custom_name, state->op) == 0;
  }
  if (code != kAdd || *(const int*)node->builtin_data != 0) return 0;
  const Tensor* left = &context->tensors[node->inputs->data[0]];
  const Tensor* right = &context->tensors[node->inputs->data[1]];
  return left->type == kFloat32 && left->dims->size == right->dims->size;
}

static int Apply(Context* context, Delegate* delegate) {
  const State* state = (const State*)delegate;
  Ints* plan;
  if (Reach(state, context, "apply") || context->GetExecutionPlan(context, &plan) != 0) return 1;
  Ints* chosen = CopyInts(plan);
  const int count = chosen->size;
  chosen->size = 0;
  for (int at = 0; at < count; ++at) {
    if (CanTake(context, state, chosen->data[at])) chosen->data[chosen->size++] = chosen->data[at];
  }
  Registration kernel = {InitClassic, Free, Prepare, Invoke, .custom_name = "Plain", .version = 1};
  if (delegate->builder != NULL) {
    kernel = (Registration){.external = _Znwm(sizeof(Operator))};
    *kernel.external = (Operator){"Plain", 1, InitOpaque, Free, Prepare, Invoke, .node_index = -1};
  }
  int status = state->one_by_one ? 0 : context->ReplaceNodes(context, kernel, chosen, delegate);
  for (int at = 0; state->one_by_one && at < chosen->size; ++at) {
    const int one[] = {1, chosen->data[at]};
    status |= context->ReplaceNodes(context, kernel, (const Ints*)one, delegate);
  }
  free(chosen);
  return status != 0 || Reach(state, context, "replaced");
}

static int ApplyOpaque(Context* context, Delegate* delegate, void* data) {
  return data == delegate ? Apply(context, delegate) : 1;
}

static void SetOption(State* state, const char* key, const char* value) {
  if (strcmp(key, "offset") == 0) state->offset = strtof(value, NULL);
  if (strcmp(key, "op") == 0) snprintf(state->op, sizeof(state->op), "%s", value);
  if (strcmp(key, "fail") == 0) snprintf(state->fail, sizeof(state->fail), "%s", value);
  if (strcmp(key, "crash") == 0) snprintf(state->crash, sizeof(state->crash), "%s", value);
  if (strcmp(key, "flags") == 0) state->builder.flags = strtol(value, NULL, 10);
  if (strcmp(key, "takes") == 0) state->takes_all = 1;
  if (strcmp(key, "replaces") == 0) state->one_by_one = 1;
  if (strcmp(key, "style") == 0) state->delegate.builder = &state->builder;
  Log(state, key, value);
  if (strcmp(key, "log") == 0) snprintf(state->log, sizeof(state->log), "%s", value);
}

Delegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                        size_t count, void (*report_error)(const char*)) {
  State* state = calloc(1, sizeof(State));
  for (size_t at = 0; at < count; ++at) SetOption(state, keys[at], values[at]);
  if (Reach(state, NULL, "create")) {
    if (report_error != NULL) report_error("told to fail at create, 100%s sure");
    free(state);
    return NULL;
  }
  state->builder.data = state;
  state->builder.Prepare = ApplyOpaque;
  if (state->delegate.builder == NULL) {
    state->delegate.Prepare = Apply;
    state->delegate.flags = state->builder.flags;
  }
  return &state->delegate;
}

static void Destroy(Delegate* delegate) {
  Reach((State*)delegate, NULL, "destroy");
  free(delegate);
}

#ifndef WITHOUT_DESTROY
void tflite_plugin_destroy_delegate(Delegate* delegate) { Destroy(delegate); }
#endif

#ifdef STABLE_ABI
// The offset is max_delegated_partitions, slot 7 of the settings' root table.
static Delegate* CreateStable(const void* settings) {
  const char* table = settings;
  const uint16_t* slots = (const uint16_t*)(table - *(const int32_t*)table);
  const int offset = slots[0] > 18 && slots[9] != 0 ? *(const int32_t*)(table + slots[9]) : 0;
  const char *key = "style", *value = "opaque";
  Delegate* delegate = offset < 0 ? NULL : tflite_plugin_create_delegate(&key, &value, 1, NULL);
  if (delegate != NULL) ((State*)delegate)->offset = (float)offset;
  return delegate;
}

static const struct {
  Delegate* (*create)(const void*);
  void (*destroy)(Delegate*);
  void* get_errno;
} kPlugin = {CreateStable, Destroy, NULL};

const void* const TFL_TheStableDelegate[] = {STABLE_ABI, "plain", "0.1", &kPlugin};
#endif
