# find_package(Gearbox) gives:
#   Gearbox::gearbox  libgearbox.so, for C++17
#   Gearbox::c        The same library, for C
#   Gearbox::litert   The same library, with LiteRT's header paths
#   Gearbox::litert_c_library  libtensorflowlite_c.so, with those paths
#   Gearbox::command  The gearbox command, to check and convert settings during a build

if(TARGET Gearbox::c)
  return()
endif()

get_filename_component(_gearbox_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(Gearbox::c SHARED IMPORTED)
set_target_properties(Gearbox::c PROPERTIES
  IMPORTED_LOCATION "${_gearbox_prefix}/lib/libgearbox.so"
  IMPORTED_SONAME libgearbox.so
  INTERFACE_INCLUDE_DIRECTORIES "${_gearbox_prefix}/include/gearbox")

add_library(Gearbox::gearbox INTERFACE IMPORTED)
set_target_properties(Gearbox::gearbox PROPERTIES
  INTERFACE_COMPILE_FEATURES cxx_std_17
  INTERFACE_LINK_LIBRARIES Gearbox::c)

add_library(Gearbox::litert INTERFACE IMPORTED)
set_target_properties(Gearbox::litert PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_gearbox_prefix}/include/gearbox/litert"
  INTERFACE_LINK_LIBRARIES Gearbox::gearbox)

add_library(Gearbox::litert_c_library SHARED IMPORTED)
set_target_properties(Gearbox::litert_c_library PROPERTIES
  IMPORTED_LOCATION "${_gearbox_prefix}/lib/libtensorflowlite_c.so"
  IMPORTED_SONAME libtensorflowlite_c.so
  INTERFACE_INCLUDE_DIRECTORIES "${_gearbox_prefix}/include/gearbox/litert")

add_executable(Gearbox::command IMPORTED)
set_target_properties(Gearbox::command PROPERTIES
  IMPORTED_LOCATION "${_gearbox_prefix}/bin/gearbox")

unset(_gearbox_prefix)
