cmake_minimum_required(VERSION 3.25)
project(stream_peers LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
find_package(featurewell REQUIRED)
find_package(absl CONFIG REQUIRED)
file(GLOB arrow "${PYARROW_FOLDER}/libarrow.so.*" "${PYARROW_FOLDER}/libparquet.so.*")

add_executable(bare_loop bare_loop.cc)
target_include_directories(bare_loop SYSTEM PRIVATE "${PYARROW_FOLDER}/include")
target_link_libraries(bare_loop PRIVATE ${arrow} absl::flat_hash_map lmdb rdkafka)

add_executable(traffic traffic.cc)
target_link_libraries(traffic PRIVATE featurewell::featurewell rdkafka)
