# The electric potential between two plates, by Jacobi relaxation.
#
#     hotloop optimize --build "cmake -S . -B build && cmake --build build" --run "build/relax"

cmake_minimum_required(VERSION 3.13)
project(relax CXX)

set(CMAKE_CXX_STANDARD 17)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(DAMPING 0.8 CACHE STRING "The weight of the new value in each sweep")
configure_file(include/settings.h.in include/settings.h)

add_library(solver STATIC src/solver.cpp)
target_include_directories(solver PUBLIC include ${PROJECT_BINARY_DIR}/include)

add_executable(relax src/main.cpp)
target_link_libraries(relax PRIVATE solver)
