# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(classify C)

find_package(Gearbox 0.1 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE Gearbox::c)

# A mistake in the policy fails the build, and the program reads a flatbuffer.
add_custom_command(
  OUTPUT policy.fb
  COMMAND Gearbox::command settings check ${CMAKE_CURRENT_SOURCE_DIR}/policy.json
  COMMAND Gearbox::command settings convert ${CMAKE_CURRENT_SOURCE_DIR}/policy.json policy.fb
  DEPENDS policy.json
  VERBATIM)
add_custom_target(policy ALL DEPENDS policy.fb)
