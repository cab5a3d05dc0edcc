// The native methods of dev.gearbox.Native, each of which is one or two calls of the C API.
//
// Handles pass as longs, and Java keeps them alive during a call. Text passes as UTF-8 in byte
// arrays, since JNI's own strings have another encoding. What Java passes in ends with a NUL.

#include <jni.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "bindings/c/gearbox.h"

#define GEARBOX_JNI(Result, name, ...)                                \
  extern "C" JNIEXPORT Result JNICALL Java_dev_gearbox_Native_##name( \
      [[maybe_unused]] JNIEnv* java, jclass, __VA_ARGS__)

namespace {

JavaVM* machine;
jclass native_class;
jmethodID raise_method;
jmethodID post_method;
jmethodID read_power_method;

template <typename T>
T* At(jlong address) {
  return reinterpret_cast<T*>(static_cast<uintptr_t>(address));  // NOLINT(performance-*-to-ptr)
}

jlong AddressOf(const void* pointer) {
  return static_cast<jlong>(reinterpret_cast<uintptr_t>(pointer));
}

std::string Copy(JNIEnv* java, jbyteArray array) {
  std::string bytes(array == nullptr ? 0 : java->GetArrayLength(array), '\0');
  if (bytes.empty()) return bytes;
  java->GetByteArrayRegion(array, 0, static_cast<jsize>(bytes.size()),
                           reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

// An argument that may be null.
class Text {
 public:
  Text(JNIEnv* java, jbyteArray array) : bytes_(Copy(java, array)) {}
  const char* get() const { return bytes_.empty() ? nullptr : bytes_.c_str(); }

 private:
  std::string bytes_;
};

// A byte[][], as the C API takes lists.
struct Strings {
  Strings(JNIEnv* java, jobjectArray arrays) : copies(java->GetArrayLength(arrays)) {
    for (std::string& copy : copies) {
      jobject array = java->GetObjectArrayElement(arrays, static_cast<jsize>(starts.size()));
      copy = Copy(java, static_cast<jbyteArray>(array));
      starts.push_back(array == nullptr ? nullptr : copy.c_str());
      sizes.push_back(copy.size());
      java->DeleteLocalRef(array);
    }
  }

  std::vector<std::string> copies;
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
};

std::vector<int32_t> Dims(JNIEnv* java, jintArray array) {
  std::vector<int32_t> dims(java->GetArrayLength(array));
  if (!dims.empty()) java->GetIntArrayRegion(array, 0, java->GetArrayLength(array), dims.data());
  return dims;
}

// Null if an exception is pending.
jbyteArray ToJava(JNIEnv* java, const char* bytes, size_t size) {
  jbyteArray array = java->NewByteArray(static_cast<jsize>(size));
  if (array != nullptr && size > 0) {
    java->SetByteArrayRegion(array, 0, static_cast<jsize>(size),
                             reinterpret_cast<const jbyte*>(bytes));
  }
  return array;
}

jbyteArray ToJava(JNIEnv* java, const char* text) { return ToJava(java, text, std::strlen(text)); }

jbyteArray Take(JNIEnv* java, GearboxText* text) {
  jbyteArray array = text == nullptr ? nullptr : ToJava(java, GearboxTextData(text));
  GearboxTextDelete(text);
  return array;
}

// Throws the error, if there is one.
bool Check(JNIEnv* java, GearboxError* error) {
  if (error == nullptr) return true;
  if (jbyteArray message = ToJava(java, GearboxErrorMessage(error))) {
    java->CallStaticVoidMethod(native_class, raise_method, GearboxErrorCode(error), message);
  }
  GearboxErrorDelete(error);
  return false;
}

// Calls a function whose last parameter receives a new handle. Null if it threw.
template <typename Handle, typename Function, typename... Arguments>
Handle* Create(JNIEnv* java, Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  Check(java, function(arguments..., &handle));
  return handle;
}

template <typename Function, typename... Arguments>
jbyteArray FetchText(JNIEnv* java, Function function, Arguments... arguments) {
  return Take(java, Create<GearboxText>(java, function, arguments...));
}

// The JDK and the NDK declare the first parameter with different types.
template <typename Out>
jint Attach(jint (JavaVM::*attach)(Out*, void*), JNIEnv** java) {
  return (machine->*attach)(reinterpret_cast<Out*>(java), nullptr);
}

// For callbacks, which may come on one of Gearbox's own threads.
template <typename Body>
void InJava(const Body& body) {
  JNIEnv* java = nullptr;
  if (machine->GetEnv(reinterpret_cast<void**>(&java), JNI_VERSION_1_6) == JNI_OK) {
    body(java);
  } else if (Attach(&JavaVM::AttachCurrentThreadAsDaemon, &java) == JNI_OK) {
    body(java);
    machine->DetachCurrentThread();
  }
}

void PostEvent(void* weak_sink, GearboxText* event) {
  InJava([&](JNIEnv* java) {
    if (java->PushLocalFrame(2) == JNI_OK) {
      jobject sink = java->NewLocalRef(static_cast<jweak>(weak_sink));
      jbyteArray text = sink == nullptr ? nullptr : ToJava(java, GearboxTextData(event));
      if (text != nullptr) java->CallStaticVoidMethod(native_class, post_method, sink, text);
      java->PopLocalFrame(nullptr);
    }
    if (java->ExceptionCheck() == JNI_TRUE) java->ExceptionDescribe();  // This clears it.
  });
  GearboxTextDelete(event);
}

int32_t ReadPower(void* /*user_data*/, const char* variable) {
  int32_t value = -1;
  InJava([&](JNIEnv* java) {
    jbyteArray name = ToJava(java, variable);
    const jint read =
        name == nullptr ? -1 : java->CallStaticIntMethod(native_class, read_power_method, name);
    if (java->ExceptionCheck() == JNI_TRUE) {
      java->ExceptionDescribe();
    } else {
      value = read;
    }
    java->DeleteLocalRef(name);
  });
  return value;
}

void ReleaseBuffer(void* buffer) {
  InJava([&](JNIEnv* java) { java->DeleteGlobalRef(static_cast<jobject>(buffer)); });
}

// The numbers of Native's constants.
enum Kind : uint8_t { kModel, kBundle, kSettings, kOptions, kRunner, kMemory, kListener };

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are Java's.

extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  JNIEnv* java = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&java), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  machine = vm;
  jclass found = java->FindClass("dev/gearbox/Native");
  if (found == nullptr) return JNI_ERR;
  native_class = static_cast<jclass>(java->NewGlobalRef(found));
  raise_method = java->GetStaticMethodID(found, "raise", "(I[B)V");
  if (raise_method == nullptr) return JNI_ERR;
  post_method = java->GetStaticMethodID(found, "post", "(Ljava/lang/Object;[B)V");
  if (post_method == nullptr) return JNI_ERR;
  read_power_method = java->GetStaticMethodID(found, "readPower", "([B)I");
  return read_power_method == nullptr ? JNI_ERR : JNI_VERSION_1_6;
}

extern "C" JNIEXPORT jbyteArray JNICALL Java_dev_gearbox_Native_version(JNIEnv* java,
                                                                        jclass /*unused*/) {
  return ToJava(java, GearboxVersion());
}

extern "C" JNIEXPORT jlong JNICALL Java_dev_gearbox_Native_createOptions(JNIEnv* /*java*/,
                                                                         jclass /*unused*/) {
  return AddressOf(GearboxOptionsCreate());
}

GEARBOX_JNI(void, delete, jint kind, jlong handle) {
  if (kind == kModel) GearboxModelDelete(At<GearboxModel>(handle));
  if (kind == kBundle) GearboxBundleDelete(At<GearboxBundle>(handle));
  if (kind == kSettings) GearboxSettingsDelete(At<GearboxSettings>(handle));
  if (kind == kOptions) GearboxOptionsDelete(At<GearboxOptions>(handle));
  if (kind == kRunner) GearboxRunnerDelete(At<GearboxRunner>(handle));
  if (kind == kMemory) GearboxMemoryDelete(At<GearboxMemory>(handle));
  if (kind == kListener) java->DeleteWeakGlobalRef(At<_jobject>(handle));
}

GEARBOX_JNI(void, enableValidation, jboolean enabled) { GearboxEnableValidation(enabled); }

// Models, bundles and settings.

GEARBOX_JNI(jlong, openFile, jint kind, jbyteArray path) {
  const Text name(java, path);
  if (kind == kModel)
    return AddressOf(Create<GearboxModel>(java, GearboxModelFromFile, name.get()));
  if (kind == kBundle) {
    return AddressOf(Create<GearboxBundle>(java, GearboxBundleFromFile, name.get()));
  }
  return AddressOf(Create<GearboxSettings>(java, GearboxSettingsFromFile, name.get(), nullptr));
}

GEARBOX_JNI(jlong, openDescriptor, jint kind, jint descriptor, jlong offset, jlong length) {
  return kind == kModel ? AddressOf(Create<GearboxModel>(java, GearboxModelFromDescriptor,
                                                         descriptor, offset, length))
                        : AddressOf(Create<GearboxBundle>(java, GearboxBundleFromDescriptor,
                                                          descriptor, offset, length));
}

GEARBOX_JNI(jlong, openBuffer, jint kind, jobject buffer) {
  const void* data = java->GetDirectBufferAddress(buffer);
  const auto size = static_cast<size_t>(java->GetDirectBufferCapacity(buffer));
  void* held = java->NewGlobalRef(buffer);
  return kind == kModel ? AddressOf(Create<GearboxModel>(java, GearboxModelFromBuffer, data, size,
                                                         ReleaseBuffer, held))
                        : AddressOf(Create<GearboxBundle>(java, GearboxBundleFromBuffer, data, size,
                                                          ReleaseBuffer, held));
}

GEARBOX_JNI(jbyteArray, describe, jlong model) {
  return FetchText(java, GearboxModelDescribe, At<GearboxModel>(model));
}

GEARBOX_JNI(jlong, parseSettings, jbyteArray contents) {
  const std::string bytes = Copy(java, contents);
  return AddressOf(Create<GearboxSettings>(java, GearboxSettingsFromBuffer, bytes.data(),
                                           bytes.size(), nullptr));
}

GEARBOX_JNI(jbyteArray, bundleFileName, jlong bundle, jint position) {
  const char* name = GearboxBundleFileName(At<GearboxBundle>(bundle), position);
  return name == nullptr ? nullptr : ToJava(java, name);
}

GEARBOX_JNI(jlong, bundleFileSize, jlong bundle, jint position) {
  return static_cast<jlong>(GearboxBundleFileSize(At<GearboxBundle>(bundle), position));
}

GEARBOX_JNI(void, bundleRead, jlong bundle, jbyteArray name, jbyteArray into) {
  jbyte* bytes = java->GetByteArrayElements(into, nullptr);
  if (java->ExceptionCheck() == JNI_TRUE) return;
  GearboxError* error = GearboxBundleRead(At<GearboxBundle>(bundle), Text(java, name).get(), bytes,
                                          java->GetArrayLength(into));
  java->ReleaseByteArrayElements(into, bytes, 0);
  Check(java, error);
}

GEARBOX_JNI(jlong, bundleModel, jlong bundle, jbyteArray name) {
  return AddressOf(Create<GearboxModel>(java, GearboxModelFromBundle, At<GearboxBundle>(bundle),
                                        Text(java, name).get()));
}

// Options.

GEARBOX_JNI(void, setOption, jlong options, jbyteArray key, jbyteArray value) {
  Check(java, GearboxOptionsSet(At<GearboxOptions>(options), Text(java, key).get(),
                                Text(java, value).get()));
}

GEARBOX_JNI(void, setInputShape, jlong options, jint position, jintArray shape) {
  const std::vector<int32_t> dims = Dims(java, shape);
  Check(java, GearboxOptionsSetInputShape(At<GearboxOptions>(options), position, dims.data(),
                                          dims.size()));
}

GEARBOX_JNI(void, addSample, jlong options, jobjectArray inputs) {
  const Strings sample(java, inputs);
  Check(java, GearboxOptionsAddSample(At<GearboxOptions>(options),
                                      reinterpret_cast<const void* const*>(sample.starts.data()),
                                      sample.sizes.data(), sample.sizes.size()));
}

GEARBOX_JNI(void, addVariant, jlong options, jbyteArray name, jlong model) {
  Check(java, GearboxOptionsAddModelVariant(At<GearboxOptions>(options), Text(java, name).get(),
                                            At<GearboxModel>(model), 0));
}

GEARBOX_JNI(void, setPowerReader, jlong options) {
  Check(java, GearboxOptionsSetPowerReader(At<GearboxOptions>(options), ReadPower, nullptr));
}

// The reference is weak, or a listener that refers to its runner would keep it for ever.
GEARBOX_JNI(jlong, setListener, jlong options, jobject sink) {
  jweak weak = java->NewWeakGlobalRef(sink);
  if (weak == nullptr) return 0;
  Check(java, GearboxOptionsSetListener(At<GearboxOptions>(options), PostEvent, weak));
  return AddressOf(weak);
}

// Runners.

GEARBOX_JNI(jlong, open, jlong model, jlong settings, jlong options) {
  return AddressOf(Create<GearboxRunner>(java, GearboxRunnerOpen, At<GearboxModel>(model),
                                         At<GearboxSettings>(settings),
                                         At<GearboxOptions>(options)));
}

GEARBOX_JNI(jlong, openSignature, jlong runner, jbyteArray key) {
  return AddressOf(Create<GearboxRunner>(java, GearboxRunnerOpenSignature,
                                         At<GearboxRunner>(runner), Text(java, key).get()));
}

GEARBOX_JNI(jbyteArray, signatureKeys, jlong runner) {
  return FetchText(java, GearboxRunnerSignatureKeys, At<GearboxRunner>(runner));
}

GEARBOX_JNI(void, run, jlong runner) { Check(java, GearboxRunnerRun(At<GearboxRunner>(runner))); }

GEARBOX_JNI(void, runWithTimeout, jlong runner, jlong timeout_us) {
  Check(java, GearboxRunnerRunWithTimeout(At<GearboxRunner>(runner), timeout_us));
}

GEARBOX_JNI(void, allocate, jlong runner) {
  Check(java, GearboxRunnerAllocate(At<GearboxRunner>(runner)));
}

GEARBOX_JNI(void, cancel, jlong runner) {
  Check(java, GearboxRunnerCancel(At<GearboxRunner>(runner)));
}

GEARBOX_JNI(void, trimMemory, jlong runner) {
  Check(java, GearboxRunnerTrimMemory(At<GearboxRunner>(runner)));
}

GEARBOX_JNI(void, carryOverByName, jlong runner) {
  Check(java, GearboxRunnerCarryOverByName(At<GearboxRunner>(runner)));
}

GEARBOX_JNI(void, resetState, jlong runner) {
  Check(java, GearboxRunnerResetState(At<GearboxRunner>(runner)));
}

GEARBOX_JNI(void, settle, jlong runner) {
  Check(java, GearboxRunnerSettle(At<GearboxRunner>(runner)));
}

GEARBOX_JNI(void, replaceSettings, jlong runner, jlong settings) {
  Check(java,
        GearboxRunnerReplaceSettings(At<GearboxRunner>(runner), At<GearboxSettings>(settings)));
}

GEARBOX_JNI(void, updateAttributes, jlong runner, jobjectArray names, jobjectArray values) {
  const Strings keys(java, names);
  Check(java,
        GearboxRunnerUpdateAttributes(At<GearboxRunner>(runner), keys.starts.data(),
                                      Strings(java, values).starts.data(), keys.sizes.size()));
}

GEARBOX_JNI(jbyteArray, record, jlong runner) {
  return FetchText(java, GearboxRunnerRecord, At<GearboxRunner>(runner));
}

GEARBOX_JNI(void, logMetric, jlong runner, jbyteArray name, jint kind, jdouble value) {
  Check(java,
        GearboxRunnerLogMetric(At<GearboxRunner>(runner), Text(java, name).get(), kind, value));
}

// Tensors.

GEARBOX_JNI(jlong, tensor, jlong runner, jboolean is_input, jint position) {
  const auto find = is_input == JNI_TRUE ? GearboxRunnerInput : GearboxRunnerOutput;
  return AddressOf(find(At<GearboxRunner>(runner), position));
}

GEARBOX_JNI(jbyteArray, name, jlong tensor) {
  return ToJava(java, GearboxTensorName(At<GearboxTensor>(tensor)));
}

GEARBOX_JNI(jint, type, jlong tensor) { return GearboxTensorType(At<GearboxTensor>(tensor)); }

GEARBOX_JNI(jfloat, scale, jlong tensor) { return GearboxTensorScale(At<GearboxTensor>(tensor)); }

GEARBOX_JNI(jint, zeroPoint, jlong tensor) {
  return GearboxTensorZeroPoint(At<GearboxTensor>(tensor));
}

GEARBOX_JNI(jintArray, shape, jlong tensor, jboolean is_declared) {
  const auto dim = is_declared == JNI_TRUE ? GearboxTensorDeclaredDim : GearboxTensorDim;
  std::vector<jint> dims(GearboxTensorRank(At<GearboxTensor>(tensor)));
  for (size_t axis = 0; axis < dims.size(); ++axis)
    dims[axis] = dim(At<GearboxTensor>(tensor), axis);
  const auto rank = static_cast<jsize>(dims.size());
  jintArray shape = java->NewIntArray(rank);
  if (shape != nullptr && rank > 0) java->SetIntArrayRegion(shape, 0, rank, dims.data());
  return shape;
}

GEARBOX_JNI(jlong, data, jlong tensor) {
  return AddressOf(GearboxTensorData(At<GearboxTensor>(tensor)));
}

GEARBOX_JNI(jlong, byteSize, jlong tensor) {
  return static_cast<jlong>(GearboxTensorByteSize(At<GearboxTensor>(tensor)));
}

GEARBOX_JNI(jlong, holdData, jlong tensor) {
  return AddressOf(GearboxTensorHoldData(At<GearboxTensor>(tensor)));
}

GEARBOX_JNI(jobject, wrap, jlong data, jlong size) {
  return java->NewDirectByteBuffer(At<void>(data), size);
}

GEARBOX_JNI(jlong, addressOf, jobject buffer) {
  return AddressOf(java->GetDirectBufferAddress(buffer));
}

GEARBOX_JNI(void, bind, jlong tensor, jlong data, jlong capacity) {
  Check(java, GearboxTensorBindBuffer(At<GearboxTensor>(tensor), At<void>(data), capacity));
}

GEARBOX_JNI(void, resize, jlong tensor, jintArray shape) {
  const std::vector<int32_t> dims = Dims(java, shape);
  Check(java, GearboxTensorResize(At<GearboxTensor>(tensor), dims.data(), dims.size()));
}

GEARBOX_JNI(void, carryOver, jlong output, jlong input) {
  Check(java, GearboxTensorCarryOver(At<GearboxTensor>(output), At<GearboxTensor>(input)));
}

GEARBOX_JNI(void, writeStrings, jlong tensor, jobjectArray values) {
  const Strings strings(java, values);
  Check(java, GearboxTensorWriteStrings(At<GearboxTensor>(tensor), strings.starts.data(),
                                        strings.sizes.data(), strings.sizes.size()));
}

GEARBOX_JNI(void, readStrings, jlong tensor, jobjectArray into) {
  const jsize count = java->GetArrayLength(into);
  std::vector<const char*> starts(count);
  std::vector<size_t> sizes(count);
  if (!Check(java, GearboxTensorReadStrings(At<GearboxTensor>(tensor), starts.data(), sizes.data(),
                                            count))) {
    return;
  }
  for (jsize i = 0; i < count; ++i) {
    jbyteArray value = ToJava(java, starts[i], sizes[i]);
    if (value == nullptr) return;
    java->SetObjectArrayElement(into, i, value);
    if (java->ExceptionCheck() == JNI_TRUE) return;
    java->DeleteLocalRef(value);
  }
}

// The state folder.

GEARBOX_JNI(jbyteArray, exportEvents, jbyteArray folder, jboolean of_updates) {
  const auto export_events =
      of_updates == JNI_TRUE ? GearboxExportUpdateEvents : GearboxExportEvents;
  GearboxText* lines = nullptr;
  Check(java, export_events(Text(java, folder).get(), &lines, nullptr));
  return Take(java, lines);
}

GEARBOX_JNI(void, acknowledgeEvents, jbyteArray folder, jbyteArray lines) {
  Check(java, GearboxAcknowledgeEvents(Text(java, folder).get(), Text(java, lines).get()));
}

GEARBOX_JNI(jint, storeUpdate, jlong shipped, jlong update, jlong options) {
  int32_t result = 0;
  Check(java, GearboxStoreUpdate(At<GearboxSettings>(shipped), At<GearboxSettings>(update),
                                 At<GearboxOptions>(options), &result));
  return result;
}

GEARBOX_JNI(jbyteArray, listQuarantines, jbyteArray folder) {
  return FetchText(java, GearboxListQuarantines, Text(java, folder).get());
}

GEARBOX_JNI(void, clearQuarantines, jbyteArray folder, jbyteArray candidate) {
  Check(java, GearboxClearQuarantines(Text(java, folder).get(), Text(java, candidate).get()));
}

GEARBOX_JNI(void, reportExit, jbyteArray folder, jint process_id, jint reason) {
  Check(java, GearboxReportProcessExit(Text(java, folder).get(), process_id, reason));
}

// NOLINTEND(readability-identifier-naming)
