find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

find_package(SQLite3 QUIET)
find_package(nlohmann_json QUIET)
find_package(yaml-cpp QUIET)
find_package(absl CONFIG QUIET)
find_package(fmt CONFIG QUIET)
find_package(OpenSSL QUIET)
find_package(PostgreSQL QUIET)
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(GRPC QUIET IMPORTED_TARGET grpc++)
endif()
find_library(CJOSE_LIBRARY cjose)
find_library(LMDB_LIBRARY lmdb)
find_library(MURMURHASH_LIBRARY murmurhash)
find_library(PG_QUERY_LIBRARY pg_query)
find_library(PROMETHEUS_LIBRARY prometheus-cpp-core)
find_library(RDKAFKA_LIBRARY rdkafka)
find_library(ROCKSDB_LIBRARY rocksdb)
find_path(BOOST_INCLUDE boost/beast.hpp)
find_path(CLI11_INCLUDE CLI/App.hpp)
find_path(HNSWLIB_INCLUDE hnswlib/hnswlib.h)
find_path(PROTOBUF_C_INCLUDE protobuf-c/protobuf-c.h)
find_path(PROTOZERO_INCLUDE protozero/pbf_reader.hpp)
find_path(RAPIDJSON_INCLUDE rapidjson/reader.h)
foreach(found SQLite3_FOUND nlohmann_json_FOUND yaml-cpp_FOUND absl_FOUND OPENSSL_FOUND
    fmt_FOUND PostgreSQL_FOUND GRPC_FOUND CJOSE_LIBRARY LMDB_LIBRARY MURMURHASH_LIBRARY PG_QUERY_LIBRARY
    PROMETHEUS_LIBRARY ROCKSDB_LIBRARY BOOST_INCLUDE CLI11_INCLUDE HNSWLIB_INCLUDE
    PROTOBUF_C_INCLUDE PROTOZERO_INCLUDE RAPIDJSON_INCLUDE RDKAFKA_LIBRARY)
  if(NOT ${found})
    file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/debian-packages.txt" packages)
    list(JOIN packages " " packages)
    message(FATAL_ERROR
      "A library that featurewell needs is missing (${found}). On Debian or Ubuntu:\n"
      "  sudo apt-get install ${packages}")
  endif()
endforeach()

add_library(pg_query SHARED IMPORTED)
set_target_properties(pg_query PROPERTIES
  IMPORTED_LOCATION "${PG_QUERY_LIBRARY}"
  INTERFACE_INCLUDE_DIRECTORIES "${PROTOBUF_C_INCLUDE}")

# The pyarrow wheel has Arrow's headers and libraries, but no CMake package.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import pyarrow; print(pyarrow.__path__[0], end='')"
  OUTPUT_VARIABLE PYARROW_FOLDER
  COMMAND_ERROR_IS_FATAL ANY)
foreach(library arrow arrow_compute parquet)
  file(GLOB location "${PYARROW_FOLDER}/lib${library}.so.*")
  add_library(${library} SHARED IMPORTED)
  set_target_properties(${library} PROPERTIES
    IMPORTED_LOCATION "${location}"
    INTERFACE_INCLUDE_DIRECTORIES "${PYARROW_FOLDER}/include")
endforeach()
