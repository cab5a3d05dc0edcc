# The names that an app links: Gearbox::NAME for each target of the root BUILD file.

get_property(targets GLOBAL PROPERTY GEARBOX_PUBLIC_TARGETS)
foreach(target IN LISTS targets)
  string(REGEX REPLACE "^gearbox_" "" name ${target})
  add_library(Gearbox::${name} ALIAS ${target})
endforeach()

if(GEARBOX_COMMAND)
  add_executable(Gearbox::command ALIAS gearbox_tools_gearbox)
  set_target_properties(gearbox_tools_gearbox PROPERTIES EXCLUDE_FROM_ALL OFF)
endif()

# Compiles all that an app can link, and links nothing.
add_library(gearbox_device_path STATIC EXCLUDE_FROM_ALL "${PROJECT_BINARY_DIR}/empty.cc")
target_link_libraries(gearbox_device_path PRIVATE ${targets})

add_library(Gearbox::litert_c_library ALIAS gearbox_bindings_litert_api_libtensorflowlite_c.so)
