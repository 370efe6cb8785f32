find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

find_package(SQLite3 QUIET)
find_package(nlohmann_json QUIET)
find_package(yaml-cpp QUIET)
find_package(absl CONFIG QUIET)
find_library(PG_QUERY_LIBRARY pg_query)
find_path(PROTOBUF_C_INCLUDE protobuf-c/protobuf-c.h)
if(NOT SQLite3_FOUND OR NOT nlohmann_json_FOUND OR NOT yaml-cpp_FOUND OR NOT absl_FOUND
    OR NOT PG_QUERY_LIBRARY OR NOT PROTOBUF_C_INCLUDE)
  message(FATAL_ERROR
    "Building featurewell needs SQLite, nlohmann-json, yaml-cpp, Abseil and libpg_query. "
    "On Debian or Ubuntu:\n"
    "  sudo apt-get install libsqlite3-dev nlohmann-json3-dev libyaml-cpp-dev libabsl-dev "
    "libpg-query-dev libprotobuf-c-dev")
endif()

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
