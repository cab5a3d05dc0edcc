# Defines a target for each external label in the BUILD files, as gearbox_highway_hwy for
# @highway//:hwy. Where the app already has a library's usual target, that one is used.

include(cmake/sources.cmake)

# The variables below are the libraries' own options, and some libraries ask for an old CMake.
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
set(CMAKE_POLICY_VERSION_MINIMUM 3.10)
set(CMAKE_WARN_DEPRECATED OFF)

# _gearbox_use(NAME TARGET...): NAME stands for the first of the targets that exists.
function(_gearbox_use name)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      add_library(${name} INTERFACE)
      target_link_libraries(${name} INTERFACE ${target})
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "Gearbox needs one of the targets ${ARGN}.")
endfunction()

# _gearbox_add_project(NAME PACKAGE TARGET...): builds a library with its own CMakeLists.txt, unless
# one of the targets exists.
function(_gearbox_add_project name package)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      return()
    endif()
  endforeach()
  if(GEARBOX_FIND_PACKAGES)
    find_package(${package} CONFIG REQUIRED)
  else()
    _gearbox_source(${name} folder)
    set(BUILD_TESTING OFF)
    add_subdirectory("${folder}" "${PROJECT_BINARY_DIR}/third_party/${name}" EXCLUDE_FROM_ALL)
  endif()
endfunction()

function(_gearbox_add_headers target name include_folder)
  _gearbox_source(${name} folder)
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE "${folder}/${include_folder}")
endfunction()

function(_gearbox_add_installed target module)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(${target} REQUIRED IMPORTED_TARGET GLOBAL ${module})
  _gearbox_use(${target} PkgConfig::${target})
endfunction()

set(ABSL_PROPAGATE_CXX_STD ON)
_gearbox_add_project(abseil absl absl::statusor)
if(MINGW AND TARGET absl_time_zone)
  # For later versions of Windows it includes a header that not every MinGW has.
  target_compile_definitions(absl_time_zone PRIVATE NTDDI_VERSION=NTDDI_WIN10)
endif()

set(FLATBUFFERS_BUILD_TESTS OFF)
set(FLATBUFFERS_INSTALL OFF)
if(CMAKE_CROSSCOMPILING)
  set(FLATBUFFERS_BUILD_FLATC OFF)
endif()
_gearbox_add_project(flatbuffers FlatBuffers flatbuffers::flatbuffers flatbuffers)
_gearbox_use(gearbox_flatbuffers flatbuffers::flatbuffers flatbuffers)
get_target_property(library gearbox_flatbuffers INTERFACE_LINK_LIBRARIES)
add_library(gearbox_third_party_flatbuffers_headers INTERFACE)
target_include_directories(gearbox_third_party_flatbuffers_headers INTERFACE
  $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)

set(HWY_ENABLE_CONTRIB OFF)
set(HWY_ENABLE_EXAMPLES OFF)
set(HWY_ENABLE_INSTALL OFF)
set(HWY_ENABLE_TESTS OFF)
set(HWY_FORCE_STATIC_LIBS ON)
_gearbox_add_project(highway hwy hwy::hwy hwy)
_gearbox_use(gearbox_highway_hwy hwy::hwy hwy)

foreach(part BENCHMARKS MOCK_TESTS PKG_CONFIG TOOLS UNIT_TESTS)
  set(CPUINFO_BUILD_${part} OFF)
endforeach()
set(CPUINFO_LOG_LEVEL none CACHE STRING "What cpuinfo logs")
# It picks its sources by this name, and does not know "arm", which many toolchain files give.
if(GEARBOX_OS STREQUAL "linux" AND NOT GEARBOX_CPU STREQUAL "other")
  string(REPLACE x86_32 i686 CMAKE_SYSTEM_PROCESSOR ${GEARBOX_CPU})
endif()
_gearbox_add_project(cpuinfo cpuinfo cpuinfo::cpuinfo cpuinfo)
_gearbox_use(gearbox_cpuinfo cpuinfo::cpuinfo cpuinfo)

_gearbox_add_headers(gearbox_FP16_fp16 fp16 include)
_gearbox_add_headers(gearbox_rapidjson rapidjson include)
_gearbox_add_headers(gearbox_xxhash xxhash .)

# zlib's own CMakeLists.txt renames a file in its source folder, and defines a shared library too.
if(GEARBOX_FIND_PACKAGES)
  find_package(ZLIB REQUIRED)
endif()
if(TARGET ZLIB::ZLIB)
  _gearbox_use(gearbox_zlib ZLIB::ZLIB)
else()
  _gearbox_source(zlib folder)
  set(files adler32.c compress.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c uncompr.c
    zutil.c)
  list(TRANSFORM files PREPEND "${folder}/")
  add_library(gearbox_zlib STATIC EXCLUDE_FROM_ALL ${files})
  target_include_directories(gearbox_zlib SYSTEM PUBLIC "${folder}")
endif()

# libsodium has no CMakeLists.txt. These are the files and options of its overlay.BUILD.
if(TARGET sodium)
  _gearbox_use(gearbox_libsodium sodium)
elseif(GEARBOX_FIND_PACKAGES)
  _gearbox_add_installed(gearbox_libsodium libsodium)
else()
  _gearbox_source(libsodium folder)
  set(folder "${folder}/src/libsodium")
  file(GLOB_RECURSE files "${folder}/*.c")
  list(REMOVE_ITEM files "${folder}/sodium/version.c")
  add_library(gearbox_libsodium STATIC EXCLUDE_FROM_ALL ${files})
  target_include_directories(gearbox_libsodium SYSTEM PUBLIC "${folder}/include"
    PRIVATE "${folder}/include/sodium")
  target_compile_definitions(gearbox_libsodium PRIVATE CONFIGURED=1 HAVE_PTHREAD SODIUM_STATIC)
  target_compile_options(gearbox_libsodium PRIVATE -w -fno-strict-aliasing -fno-strict-overflow)
endif()

# The packages and targets that the options leave out. What depends on them goes without.
set(GEARBOX_LEFT_OUT)

# Gradle builds every program and shared library that a project defines, and packages the libraries.
if(NOT GEARBOX_INSTALL AND NOT GEARBOX_TESTS)
  list(APPEND GEARBOX_LEFT_OUT bindings/litert packaging)
endif()
if(CMAKE_CROSSCOMPILING)
  list(APPEND GEARBOX_LEFT_OUT tools/codegen tools/rules)
endif()

if(NOT GEARBOX_XNNPACK_PLUGIN)
  list(APPEND GEARBOX_LEFT_OUT delegates/xnnpack delegates/xnnpack/pool gearbox_xnnpack_plugin)
elseif(TARGET XNNPACK)
  _gearbox_use(gearbox_XNNPACK XNNPACK)
  list(APPEND GEARBOX_LEFT_OUT delegates/xnnpack/pool)
else()
  enable_language(ASM)
  include(third_party/xnnpack/targets.cmake)
endif()

if(GEARBOX_GPU_PLUGIN)
  _gearbox_add_headers(gearbox_opencl_headers opencl_headers .)
  _gearbox_add_headers(gearbox_vulkan_headers vulkan_headers include)
  if(DEFINED ENV{GEARBOX_GLSLANG})
    set(GEARBOX_GLSLANG "$ENV{GEARBOX_GLSLANG}" CACHE FILEPATH "")
  endif()
  find_program(GEARBOX_GLSLANG NAMES glslangValidator glslang NO_CMAKE_FIND_ROOT_PATH
    DOC "The compiler of the Vulkan kernels")
  if(NOT GEARBOX_GLSLANG)
    message(WARNING "There is no glslangValidator, so GpuPlugin will have OpenCL and no Vulkan.")
  endif()
else()
  list(APPEND GEARBOX_LEFT_OUT delegates/gpu gearbox_gpu_plugin)
endif()

# The engine itself stays, since XNNPackPlugin uses it.
if(NOT GEARBOX_CPU_PLUGIN)
  list(APPEND GEARBOX_LEFT_OUT gearbox_delegates_cpu gearbox_cpu_plugin)
endif()
if(NOT GEARBOX_EXTERNAL_PLUGIN)
  list(APPEND GEARBOX_LEFT_OUT gearbox_delegates_external gearbox_delegates_external_provider
    gearbox_external_plugin)
endif()
if(NOT GEARBOX_STABLE_PLUGIN)
  list(APPEND GEARBOX_LEFT_OUT delegates/stable gearbox_stable_plugin)
endif()

if(GEARBOX_PROTOBUF)
  _gearbox_add_installed(gearbox_com_google_protobuf_protobuf protobuf)
  find_program(GEARBOX_PROTOC protoc REQUIRED)
else()
  list(APPEND GEARBOX_LEFT_OUT gearbox_configuration_encoding_protobuf gearbox_schema_descriptor_set
    gearbox_schema_configuration_descriptors gearbox_schema_configuration_descriptors_header
    gearbox_settings_protobuf gearbox_tools_rules_compile_settings_with_protobuf)
  add_compile_definitions(GEARBOX_WITHOUT_PROTOBUF)
endif()

if(GEARBOX_COMMAND OR GEARBOX_TESTS)
  _gearbox_add_headers(gearbox_cli11 cli11 include)
else()
  list(APPEND GEARBOX_LEFT_OUT tools tools/op_table tools/report)
endif()

if(GEARBOX_IMAGES)
  _gearbox_add_installed(gearbox_libexif libexif)
  _gearbox_add_installed(gearbox_libjpeg_jpeg libjpeg)
  _gearbox_add_installed(gearbox_libpng libpng)
else()
  list(APPEND GEARBOX_LEFT_OUT gearbox_tools_image_decoder)
  add_compile_definitions(GEARBOX_WITHOUT_IMAGES)
endif()

# A cross-build has only the tests' plain programs and libraries.
if(GEARBOX_TESTS AND NOT CMAKE_CROSSCOMPILING)
  _gearbox_add_installed(gearbox_com_google_googletest_gtest gmock)
  _gearbox_add_installed(gearbox_com_google_googletest_gtest_main gmock_main)
  set(PTHREADPOOL_BUILD_BENCHMARKS OFF)
  set(PTHREADPOOL_BUILD_TESTS OFF)
  set(FXDIV_BUILD_BENCHMARKS OFF)
  set(FXDIV_BUILD_TESTS OFF)
  _gearbox_source(fxdiv FXDIV_SOURCE_DIR)
  _gearbox_add_project(pthreadpool pthreadpool pthreadpool)
  _gearbox_use(gearbox_pthreadpool pthreadpool)
endif()
