cmake_minimum_required(VERSION 3.25)
project(reader LANGUAGES CXX)

find_package(featurewell REQUIRED)
find_package(absl CONFIG REQUIRED)

add_executable(reader reader.cc)
target_link_libraries(reader PRIVATE featurewell::featurewell absl::flat_hash_map)
