cmake_minimum_required(VERSION 3.16)
project(app CXX)

find_package(Gearbox 0.1 REQUIRED)
add_executable(app app.cc)
target_link_libraries(app PRIVATE Gearbox::gearbox)

add_executable(litert_app litert_app.cc)
target_link_libraries(litert_app PRIVATE Gearbox::litert)
