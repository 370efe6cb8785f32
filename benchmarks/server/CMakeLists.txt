cmake_minimum_required(VERSION 3.25)
project(load LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)

add_executable(load load.cc)
target_link_libraries(load PRIVATE PkgConfig::GRPC)
