cmake_minimum_required(VERSION 3.16)
project(classify C)

find_package(Gearbox 0.2 REQUIRED)
add_executable(classify classify.c)
target_link_libraries(classify PRIVATE Gearbox::litert_c_library)
