# Sets the programs that run during a build: GEARBOX_FLATC, GEARBOX_CODEGEN, GEARBOX_COMPILE_SETTINGS
# and GEARBOX_SELECT_KERNELS. Each is a target, or a path in a cross-build.
#
# A cross-build makes them with the build machine's own compiler, unless GEARBOX_HOST_TOOLS has them.

set(tools FLATC CODEGEN COMPILE_SETTINGS SELECT_KERNELS)
if(CMAKE_CROSSCOMPILING)
  set(folder "${GEARBOX_HOST_TOOLS}")
  if(NOT folder)
    set(folder "${PROJECT_BINARY_DIR}/host/host_tools")
  endif()
  set(suffix "")
  if(CMAKE_HOST_WIN32)
    set(suffix .exe)
  endif()
  set(paths)
  foreach(tool IN LISTS tools)
    string(TOLOWER ${tool} name)
    set(GEARBOX_${tool} "${folder}/${name}${suffix}" CACHE INTERNAL "")
    list(APPEND paths "${GEARBOX_${tool}}")
    if(GEARBOX_HOST_TOOLS AND NOT EXISTS "${GEARBOX_${tool}}")
      message(FATAL_ERROR "GEARBOX_HOST_TOOLS names ${folder}, which has no ${name}${suffix}. "
        "Build the target gearbox_host_tools natively, and name its folder host_tools.")
    endif()
  endforeach()

  if(GEARBOX_HOST_TOOLS)
    add_custom_target(gearbox_host_tools)
  else()
    # The environment may describe the target's compiler. flatc must be the runtime's version.
    set(unset AR CC CFLAGS CMAKE_TOOLCHAIN_FILE CPPFLAGS CXX CXXFLAGS LDFLAGS SDKROOT)
    list(TRANSFORM unset PREPEND --unset=)
    set(host_cmake "${CMAKE_COMMAND}" -E env ${unset} "${CMAKE_COMMAND}")
    set(options -DCMAKE_BUILD_TYPE=None -DGEARBOX_FIND_PACKAGES=OFF)
    foreach(part COMMAND GPU_PLUGIN IMAGES INSTALL PROTOBUF XNNPACK_PLUGIN)
      list(APPEND options -DGEARBOX_${part}=OFF)
    endforeach()
    foreach(name abseil cpuinfo flatbuffers fp16 highway libsodium rapidjson xxhash zlib)
      string(TOUPPER ${name} upper_name)
      FetchContent_GetProperties(${name} SOURCE_DIR source)
      list(APPEND options "-DFETCHCONTENT_SOURCE_DIR_${upper_name}=${source}")
    endforeach()
    add_custom_target(gearbox_host_tools
      COMMAND ${host_cmake} --log-level=WARNING -S "${PROJECT_SOURCE_DIR}" -B host -G "${CMAKE_GENERATOR}"
        "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" ${options}
      COMMAND ${host_cmake} --build host --target gearbox_host_tools
      BYPRODUCTS ${paths}
      WORKING_DIRECTORY "${PROJECT_BINARY_DIR}"
      COMMENT "Building Gearbox's tools for the build machine"
      USES_TERMINAL VERBATIM)
  endif()
else()
  if(TARGET flatbuffers::flatc)
    set(GEARBOX_FLATC flatbuffers::flatc CACHE INTERNAL "")
  elseif(TARGET flatc)
    set(GEARBOX_FLATC flatc CACHE INTERNAL "")
    # It reads a few small schemas, and compiles far quicker without optimisation.
    target_compile_options(flatc PRIVATE -O0 -U_FORTIFY_SOURCE)
  else()
    message(FATAL_ERROR "Gearbox needs the target flatc. Set FLATBUFFERS_BUILD_FLATC.")
  endif()
  set(GEARBOX_CODEGEN gearbox_tools_codegen CACHE INTERNAL "")
  set(GEARBOX_COMPILE_SETTINGS gearbox_tools_rules_compile_settings CACHE INTERNAL "")
  set(GEARBOX_SELECT_KERNELS gearbox_tools_rules_select_kernels CACHE INTERNAL "")

  set(files)
  foreach(tool IN LISTS tools)
    list(APPEND files "$<TARGET_FILE:${GEARBOX_${tool}}>")
  endforeach()
  add_custom_target(gearbox_host_tools
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${PROJECT_BINARY_DIR}/host_tools"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different ${files} "${PROJECT_BINARY_DIR}/host_tools"
    VERBATIM)
endif()
