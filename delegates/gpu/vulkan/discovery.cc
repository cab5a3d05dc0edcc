#include "delegates/gpu/vulkan/discovery.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/library_file.h"
#include "base/os.h"
#include "base/status_macros.h"
#include "base/system.h"
#include "delegates/gpu/device/discovery.h"

namespace gearbox::gpu::vulkan {
namespace {

constexpr char kDeviceVariable[] = "GEARBOX_VULKAN_DEVICE";
constexpr uint32_t kMaxListed = 32;
// A kernel's own, and a few for its epilogue.
constexpr uint32_t kFewestBuffers = 10;

constexpr const char* kHalves = VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME;
constexpr const char* kFloatControls = VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME;
constexpr const char* kDots = VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME;
constexpr const char* kDriver = VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME;
constexpr const char* kSubgroups = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
constexpr const char* kMatrices = VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
constexpr const char* kMemoryModel = VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME;
constexpr const char* kExtensions[] = {
    kHalves, kFloatControls, kDots, kDriver, kSubgroups, kMatrices, kMemoryModel,
    // With these, an app can bring in memory and fences from elsewhere.
    "VK_ANDROID_external_memory_android_hardware_buffer",
    VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME, VK_KHR_EXTERNAL_FENCE_FD_EXTENSION_NAME,
    VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME, VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME,
    // A device that has this must be opened with it.
    "VK_KHR_portability_subset"};

bool Has(const PhysicalDevice& device, const char* extension) {
  return std::count(device.extensions.begin(), device.extensions.end(), extension) != 0;
}

// Puts `link` into the chain of structures that starts at `head`.
template <typename Head, typename Link>
void Chain(Head& head, Link& link) {
  link.pNext = std::exchange(head.pNext, &link);
}

// The optional features, as far as the device has their extensions.
struct Features {
  explicit Features(const PhysicalDevice& device) {
    if (Has(device, kHalves)) Chain(all, halves);
    if (Has(device, kDots)) Chain(all, dots);
    if (Has(device, kSubgroups)) Chain(all, subgroups);
    if (Has(device, kMatrices)) Chain(all, matrices);
    if (Has(device, kMemoryModel)) Chain(all, memory_model);
  }

  VkPhysicalDeviceFeatures2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceShaderFloat16Int8Features halves = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceVulkanMemoryModelFeatures memory_model = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES};
};

absl::Status ListExtensions(const Api& api, PhysicalDevice& device) {
  uint32_t count = 0;
  const auto list = [&](VkExtensionProperties* found) {
    return Check(api.EnumerateDeviceExtensionProperties(device.handle, nullptr, &count, found),
                 "vkEnumerateDeviceExtensionProperties");
  };
  GEARBOX_RETURN_IF_ERROR(list(nullptr));
  std::vector<VkExtensionProperties> offered(count);
  GEARBOX_RETURN_IF_ERROR(list(offered.data()));
  for (const char* wanted : kExtensions) {
    const auto is_wanted = [wanted](const VkExtensionProperties& extension) {
      return std::strcmp(extension.extensionName, wanted) == 0;
    };
    if (std::any_of(offered.begin(), offered.end(), is_wanted)) device.extensions.push_back(wanted);
  }
  return absl::OkStatus();
}

bool FindQueue(const Api& api, PhysicalDevice& device) {
  VkQueueFamilyProperties families[kMaxListed];
  uint32_t count = kMaxListed;
  api.GetPhysicalDeviceQueueFamilyProperties(device.handle, &count, families);
  for (uint32_t family = 0; family < count; ++family) {
    if ((families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    device.queue_family = family;
    device.timestamp_bits = families[family].timestampValidBits;
    return true;
  }
  return false;
}

// The largest product of float16 into float32 whose lines are whole elements of local memory.
absl::Status FindMatrix(const Api& api, PhysicalDevice& device) {
  constexpr char kCall[] = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      api.GetInstanceProcAddr(api.instance, kCall));
  if (list == nullptr) return absl::OkStatus();
  uint32_t count = 256;
  std::vector<VkCooperativeMatrixPropertiesKHR> offered(
      count, {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  GEARBOX_RETURN_IF_ERROR(Check(list(device.handle, &count, offered.data()), kCall));
  offered.resize(count);
  for (const VkCooperativeMatrixPropertiesKHR& product : offered) {
    const std::array<int, 3> sides = {static_cast<int>(product.MSize),
                                      static_cast<int>(product.NSize),
                                      static_cast<int>(product.KSize)};
    const auto fits = [](int side) { return side == 8 || side == 16; };
    if (product.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && product.BType == product.AType &&
        product.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && product.ResultType == product.CType &&
        product.scope == VK_SCOPE_SUBGROUP_KHR && std::all_of(sides.begin(), sides.end(), fits)) {
      device.info.matrix = std::max(device.info.matrix, sides);
    }
  }
  return absl::OkStatus();
}

const char* VendorName(uint32_t id) {
  constexpr std::pair<uint32_t, const char*> kVendors[] = {
      {0x1002, "AMD"},   {0x1010, "Imagination"},    {0x106B, "Apple"},    {0x10DE, "NVIDIA"},
      {0x13B5, "ARM"},   {0x144D, "Samsung"},        {0x14E4, "Broadcom"}, {0x5143, "Qualcomm"},
      {0x8086, "Intel"}, {VK_VENDOR_ID_MESA, "Mesa"}};
  for (const auto& [known, name] : kVendors) {
    if (known == id) return name;
  }
  return "";
}

void ReadLimits(PhysicalDevice& device) {
  const VkPhysicalDeviceLimits& limits = device.properties.limits;
  DeviceInfo& info = device.info;
  // Vulkan does not tell. These are usual for the two kinds.
  info.compute_units = info.is_discrete ? 40 : 8;
  info.max_group_size = limits.maxComputeWorkGroupInvocations;
  std::copy_n(limits.maxComputeWorkGroupSize, 3, info.max_group_extents.begin());
  // Each argument takes 16 bytes of a uniform buffer, which is at least four times the plan's.
  info.max_parameter_bytes = limits.maxUniformBufferRange / 4;
  info.max_buffers =
      std::min(limits.maxPerStageDescriptorStorageBuffers, limits.maxDescriptorSetStorageBuffers);
  info.buffer_alignment = 256;  // The most that a device may ask for, for any kind of binding.
  info.max_buffer_bytes = limits.maxStorageBufferRange;
  info.max_image_texels = limits.maxTexelBufferElements;
  info.local_memory_bytes = limits.maxComputeSharedMemorySize;
  for (uint32_t index = 0; index < device.memory.memoryHeapCount; ++index) {
    const VkMemoryHeap& heap = device.memory.memoryHeaps[index];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) info.global_memory_bytes += heap.size;
  }
}

absl::StatusOr<PhysicalDevice> Describe(const Api& api, VkPhysicalDevice handle) {
  PhysicalDevice device;
  device.handle = handle;
  DeviceInfo& info = device.info;
  api.GetPhysicalDeviceProperties(handle, &device.properties);
  const VkPhysicalDeviceProperties& properties = device.properties;
  info.name = properties.deviceName;
  info.version = absl::StrCat("Vulkan ", VK_API_VERSION_MAJOR(properties.apiVersion), ".",
                              VK_API_VERSION_MINOR(properties.apiVersion), ".",
                              VK_API_VERSION_PATCH(properties.apiVersion));
  if (properties.apiVersion < VK_API_VERSION_1_1) {
    return Unavailable("'", info.name, "' has ", info.version, ", but 1.1 is needed");
  }
  GEARBOX_RETURN_IF_ERROR(ListExtensions(api, device));
  api.GetPhysicalDeviceMemoryProperties(handle, &device.memory);
  Features features(device);
  api.GetPhysicalDeviceFeatures2(handle, &features.all);

  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceMaintenance3Properties sizes = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceFloatControlsProperties floats = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceShaderIntegerDotProductProperties dots = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  VkPhysicalDeviceDriverProperties driver = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceSubgroupProperties subgroups = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  Chain(all, sizes);
  Chain(all, subgroups);
  if (Has(device, kFloatControls)) Chain(all, floats);
  if (Has(device, kDots)) Chain(all, dots);
  if (Has(device, kDriver)) Chain(all, driver);
  api.GetPhysicalDeviceProperties2(handle, &all);

  info.vendor = VendorName(properties.vendorID);
  if (info.vendor.empty()) info.vendor = absl::StrCat("0x", absl::Hex(properties.vendorID));
  // Each vendor packs the number in a way of its own, so the text is better where there is one.
  info.driver_version =
      driver.driverInfo[0] != '\0' ? driver.driverInfo : absl::StrCat(properties.driverVersion);
  info.is_cpu = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  info.is_gpu = !info.is_cpu && properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_OTHER;
  info.is_discrete = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  info.has_half_arithmetic = features.halves.shaderFloat16 == VK_TRUE;
  info.has_packed_dot = features.dots.shaderIntegerDotProduct == VK_TRUE &&
                        dots.integerDotProduct4x8BitPackedSignedAccelerated == VK_TRUE;
  device.keeps_special_values = floats.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE;
  if (features.subgroups.computeFullSubgroups == VK_TRUE &&
      (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0) {
    info.subgroup_size = static_cast<int>(subgroups.subgroupSize);
  }
  // With the memory model on, the atomics of other kernels need its scope of the device.
  if (info.subgroup_size > 1 && features.matrices.cooperativeMatrix == VK_TRUE &&
      features.memory_model.vulkanMemoryModelDeviceScope == VK_TRUE) {
    GEARBOX_RETURN_IF_ERROR(FindMatrix(api, device));
  }
  ReadLimits(device);
  info.max_buffer_bytes = std::min<uint64_t>(info.max_buffer_bytes, sizes.maxMemoryAllocationSize);

  if (!FindQueue(api, device)) return Unavailable("'", info.name, "' has no queue for compute");
  if (features.all.features.shaderStorageBufferArrayDynamicIndexing != VK_TRUE ||
      info.max_buffers < kFewestBuffers) {
    return Unavailable("'", info.name, "' cannot give a kernel an array of ", kFewestBuffers,
                       " buffers");
  }
  ApplyQuirks(info);
  return device;
}

// A driver's manifest is JSON, with the name of its library under "library_path".
void StampManifest(const std::string& path, std::string& stamp) {
  const std::string contents = ReadFile(path, 1 << 16).value_or("");
  const std::vector<absl::string_view> pieces = absl::StrSplit(contents, '"');
  const auto key = std::find(pieces.begin(), pieces.end(), "library_path");
  absl::StrAppend(&stamp, path, " ", FileStamp(path), "\n");
  if (pieces.end() - key < 3) return;
  std::string library(key[2]);
  if (absl::StartsWith(library, ".")) library.insert(0, path.substr(0, path.rfind('/') + 1));
  absl::StrAppend(&stamp, LibraryStamp(library), "\n");
}

}  // namespace

Context::~Context() {
  if (device != VK_NULL_HANDLE && EnterDriver().ok()) api->DestroyDevice(device, nullptr);
}

absl::StatusOr<std::unique_ptr<Context>> FindDevice() {
  auto context = std::make_unique<Context>();
  GEARBOX_ASSIGN_OR_RETURN(context->api, LoadApi());
  const Api& api = *context->api;
  VkPhysicalDevice handles[kMaxListed];
  uint32_t count = kMaxListed;
  const absl::Status status = Check(api.EnumeratePhysicalDevices(api.instance, &count, handles),
                                    "vkEnumeratePhysicalDevices");
  if (!status.ok()) return Unavailable("Vulkan has no usable device; ", status.message());
  std::vector<PhysicalDevice> devices;
  std::vector<DeviceInfo> infos;
  std::string passed_over;
  for (uint32_t index = 0; index < count; ++index) {
    absl::StatusOr<PhysicalDevice> device = Describe(api, handles[index]);
    if (device.ok()) {
      infos.push_back(device->info);
      devices.push_back(*std::move(device));
    } else {
      absl::StrAppend(&passed_over, "; ", device.status().message());
    }
  }
  GEARBOX_ASSIGN_OR_RETURN(const DeviceChoice choice,
                           ChooseDevice("Vulkan", kDeviceVariable, infos, passed_over));
  context->physical = std::move(devices[choice.position]);
  context->is_stand_in = choice.is_stand_in;
  return context;
}

absl::Status OpenDevice(Context& context) {
  const PhysicalDevice& physical = context.physical;
  Features features(physical);
  features.all.features.shaderStorageBufferArrayDynamicIndexing = VK_TRUE;
  features.halves.shaderFloat16 = static_cast<VkBool32>(physical.info.has_half_arithmetic);
  features.dots.shaderIntegerDotProduct = static_cast<VkBool32>(physical.info.has_packed_dot);
  features.subgroups.computeFullSubgroups = static_cast<VkBool32>(physical.info.subgroup_size > 0);
  features.matrices.cooperativeMatrix = features.memory_model.vulkanMemoryModel =
      features.memory_model.vulkanMemoryModelDeviceScope =
          static_cast<VkBool32>(physical.info.matrix[0] > 0);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, physical.queue_family, 1, &priority};
  VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features.all, 0, 1, &queue};
  info.enabledExtensionCount = static_cast<uint32_t>(physical.extensions.size());
  info.ppEnabledExtensionNames = physical.extensions.data();
  VkDevice device = VK_NULL_HANDLE;
  GEARBOX_RETURN_IF_ERROR(
      Check(context.api->CreateDevice(physical.handle, &info, nullptr, &device), "vkCreateDevice"));
  context.device = device;
  context.api->GetDeviceQueue(device, physical.queue_family, 0, &context.queue);
  return absl::OkStatus();
}

std::string DriverStamp() {
  std::string stamp =
      StampVariables({kDeviceVariable, "GEARBOX_VULKAN_LIBRARY", "VK_DRIVER_FILES",
                      "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT",
                      "VK_LOADER_DRIVERS_DISABLE", "MESA_VK_DEVICE_SELECT"});
  for (const std::string& path : LibraryPaths()) absl::StrAppend(&stamp, LibraryStamp(path), "\n");
  // Each place is a manifest or a folder of them.
  std::vector<std::string> places = {"/etc/vulkan/icd.d", "/usr/local/share/vulkan/icd.d",
                                     "/usr/share/vulkan/icd.d"};
  for (const char* variable : {"VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES"}) {
    const std::string list = EnvironmentVariable(variable);
    for (const absl::string_view place : absl::StrSplit(list, kIsWindows ? ';' : ':')) {
      if (!place.empty()) places.emplace_back(place);
    }
  }
  for (const std::string& place : places) {
    if (absl::EndsWith(place, ".json")) StampManifest(place, stamp);
    for (const std::string& name : ListFolder(place)) {
      if (absl::EndsWith(name, ".json")) StampManifest(absl::StrCat(place, "/", name), stamp);
    }
  }
  return stamp;
}

}  // namespace gearbox::gpu::vulkan
