# Installs what './dev install' does, in the same layout. Only an ELF system has libgearbox.so.

if(GEARBOX_COMMAND)
  install(TARGETS gearbox_tools_gearbox DESTINATION bin)
  install(DIRECTORY tools/report/ DESTINATION share/gearbox/sql FILES_MATCHING PATTERN *.sql)
endif()
install(FILES LICENSE DESTINATION share/doc/gearbox)
if(NOT CMAKE_CROSSCOMPILING)
  install(DIRECTORY "${PROJECT_BINARY_DIR}/host_tools" DESTINATION libexec/gearbox
    USE_SOURCE_PERMISSIONS COMPONENT host_tools EXCLUDE_FROM_ALL)
endif()
if(NOT GEARBOX_OS MATCHES "^(android|linux)$")
  return()
endif()

add_executable(gearbox_validation_child packaging/validation_child.c)
target_include_directories(gearbox_validation_child PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(gearbox_validation_child PRIVATE gearbox_packaging_gearbox)
set_target_properties(gearbox_validation_child PROPERTIES PREFIX lib SUFFIX .so
  INSTALL_RPATH "$ORIGIN" RUNTIME_OUTPUT_DIRECTORY "${GEARBOX_BIN}/packaging")
if(ANDROID)
  target_link_options(gearbox_validation_child PRIVATE
    $<TARGET_PROPERTY:gearbox_base_platform,INTERFACE_LINK_OPTIONS>)
endif()
set(libraries gearbox_packaging_gearbox gearbox_bindings_litert_libgearbox_delegate.so
  gearbox_bindings_litert_api_libtensorflowlite_c.so)
set_target_properties(${libraries} PROPERTIES EXCLUDE_FROM_ALL OFF)
install(TARGETS ${libraries} gearbox_validation_child DESTINATION lib)

set(VERSION ${PROJECT_VERSION})
configure_file(packaging/GearboxConfigVersion.cmake.in packaging/GearboxConfigVersion.cmake @ONLY)
install(FILES packaging/GearboxConfig.cmake "${PROJECT_BINARY_DIR}/packaging/GearboxConfigVersion.cmake"
  DESTINATION lib/cmake/Gearbox)
foreach(name gearbox gearbox-litert gearbox-litert-c)
  configure_file(packaging/${name}.pc.in packaging/${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/packaging/${name}.pc" DESTINATION lib/pkgconfig)
endforeach()

# The public headers of what libgearbox.so holds, and all that they include. With
# GEARBOX_FIND_PACKAGES, an app gets Abseil's and FlatBuffers' from the same packages.
get_property(headers GLOBAL PROPERTY GEARBOX_PUBLIC_HEADERS)
list(FILTER headers EXCLUDE REGEX "fault_plugin|settings_file")
string(REPLACE "${GEARBOX_BIN}/" "" headers "${headers}")
set(roots "${PROJECT_SOURCE_DIR}" "${GEARBOX_BIN}")
if(NOT GEARBOX_FIND_PACKAGES)
  FetchContent_GetProperties(abseil SOURCE_DIR abseil)
  FetchContent_GetProperties(flatbuffers SOURCE_DIR flatbuffers)
  list(APPEND roots "${abseil}" "${flatbuffers}/include")
endif()
# LiteRT's include root, whose files bring in the rest of what it needs.
set(litert "${PROJECT_SOURCE_DIR}/bindings/litert_api/include")
install(DIRECTORY "${litert}/tflite" "${litert}/tsl" DESTINATION include/gearbox/litert)
install(DIRECTORY "${litert}/tflite/" DESTINATION include/gearbox/litert/tensorflow/lite)
file(GLOB_RECURSE paths "${litert}/tflite/*.h")
foreach(path IN LISTS paths)
  file(STRINGS "${path}" included)
  list(TRANSFORM included REPLACE "^#include \"(.*)\"$" "\\1")
  list(APPEND headers ${included})
endforeach()
install(CODE "set(headers [[${headers}]])\nset(roots [[${roots}]])")
install(SCRIPT cmake/install_headers.cmake)
