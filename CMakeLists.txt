cmake_minimum_required(VERSION 3.25)
project(featurewell LANGUAGES CXX)

option(FEATUREWELL_TESTS "Build the C++ tests" OFF)
set(FEATUREWELL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# Each folder of src/ may include only those before it.
add_layer(model arrow nlohmann_json::nlohmann_json)
add_layer(runtime)
add_layer(clients OpenSSL::SSL PostgreSQL::PostgreSQL)
add_layer(expr arrow_compute pg_query)
add_layer(aggregate absl::btree absl::flat_hash_map)
add_layer(plan)
add_layer(registry SQLite::SQLite3)
add_layer(sources parquet)
add_layer(offline)
add_layer(online ${LMDB_LIBRARY} ${MURMURHASH_LIBRARY})
add_layer(publish)
add_layer(api ${YAML_CPP_LIBRARIES})
target_include_directories(api PUBLIC include)
link_layers(featurewell)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS
  python/bindings/interop.cc python/bindings/messages.cc python/bindings/module.cc
  python/bindings/online.cc python/bindings/values.cc)
target_link_libraries(_core PRIVATE featurewell)

# pyarrow is installed beside the package, so that Python and C++ share one Arrow.
set_target_properties(featurewell _core PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../pyarrow")
install(TARGETS featurewell _core LIBRARY DESTINATION featurewell)

# The C++ SDK lies in the package too, where find_package looks for it.
install(FILES include/featurewell/featurewell.h "${PYARROW_FOLDER}/include/arrow/c/abi.h"
  DESTINATION featurewell/include/featurewell)
install(FILES cmake/featurewell-config.cmake DESTINATION featurewell/cmake)

if(FEATUREWELL_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  # Tests build these against the installed SDK. Here they are only described, for clang-tidy.
  add_library(sdk_programs OBJECT EXCLUDE_FROM_ALL examples/cpp/ranker.cc benchmarks/online/reader.cc)
  file(COPY "${PYARROW_FOLDER}/include/arrow/c/abi.h" DESTINATION include/featurewell)
  target_include_directories(sdk_programs PRIVATE include "${PROJECT_BINARY_DIR}/include")
endif()
