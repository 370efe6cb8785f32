cmake_minimum_required(VERSION 3.25)
project(featurewell LANGUAGES CXX)

file(STRINGS pyproject.toml FEATUREWELL_VERSION REGEX "^version = ")
string(REGEX MATCH "[0-9][^\"]*" FEATUREWELL_VERSION "${FEATUREWELL_VERSION}")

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
target_link_libraries(model PRIVATE fmt::fmt-header-only)
add_layer(runtime)
add_layer(clients OpenSSL::SSL PostgreSQL::PostgreSQL)
target_compile_definitions(clients PRIVATE BOOST_ASIO_HAS_STD_INVOKE_RESULT)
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

# The server is a library of its own, so that only its users load gRPC and RocksDB.
add_library(featurewell_server SHARED)
compile_folder(featurewell_server server)
target_link_libraries(featurewell_server PUBLIC featurewell
  PRIVATE absl::synchronization PkgConfig::GRPC
  ${CJOSE_LIBRARY} ${PROMETHEUS_LIBRARY} ${ROCKSDB_LIBRARY})
target_link_options(featurewell_server PRIVATE LINKER:--as-needed LINKER:-Bsymbolic-functions)
target_compile_definitions(featurewell_server PRIVATE FEATUREWELL_VERSION="${FEATUREWELL_VERSION}")
add_executable(featurewell-server src/server_main.cc)
target_link_libraries(featurewell-server PRIVATE featurewell_server)

# So are the stream workers, for librdkafka.
add_library(featurewell_stream SHARED)
compile_folder(featurewell_stream stream)
target_link_libraries(featurewell_stream PUBLIC featurewell
  PRIVATE ${PROMETHEUS_LIBRARY} ${RDKAFKA_LIBRARY})
target_link_options(featurewell_stream PRIVATE LINKER:--as-needed LINKER:-Bsymbolic-functions)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS
  python/bindings/interop.cc python/bindings/messages.cc python/bindings/module.cc
  python/bindings/online.cc python/bindings/values.cc)
target_link_libraries(_core PRIVATE featurewell)
nanobind_add_module(_server NB_SUPPRESS_WARNINGS
  python/bindings/interop.cc python/bindings/server_module.cc)
target_link_libraries(_server PRIVATE featurewell_server)
nanobind_add_module(_stream NB_SUPPRESS_WARNINGS
  python/bindings/interop.cc python/bindings/messages.cc python/bindings/stream_module.cc)
target_link_libraries(_stream PRIVATE featurewell_stream)

# pyarrow is installed beside the package, so that Python and C++ share one Arrow.
set(installed featurewell featurewell_server featurewell_stream featurewell-server _core _server _stream)
set_target_properties(${installed} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../pyarrow")
install(TARGETS ${installed} LIBRARY DESTINATION featurewell RUNTIME DESTINATION featurewell)

# The C++ SDK lies in the package too, where find_package looks for it.
install(FILES include/featurewell/featurewell.h "${PYARROW_FOLDER}/include/arrow/c/abi.h"
  DESTINATION featurewell/include/featurewell)
install(FILES cmake/featurewell-config.cmake DESTINATION featurewell/cmake)

if(FEATUREWELL_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  # Tests and benchmarks build these as users would. Here they are only described, for clang-tidy.
  add_library(sdk_programs OBJECT EXCLUDE_FROM_ALL
    examples/cpp/ranker.cc benchmarks/online/reader.cc benchmarks/server/load.cc
    benchmarks/stream/bare_loop.cc benchmarks/stream/traffic.cc)
  target_link_libraries(sdk_programs PRIVATE arrow)
  file(COPY "${PYARROW_FOLDER}/include/arrow/c/abi.h" DESTINATION include/featurewell)
  target_include_directories(sdk_programs PRIVATE include "${PROJECT_BINARY_DIR}/include")
endif()
