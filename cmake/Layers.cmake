add_library(featurewell_options INTERFACE)
target_compile_options(featurewell_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-semantic-interposition
  # GCC 12 sees overlaps in std::string concatenation that cannot happen (GCC bug 105651).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # No more than the pyarrow wheel already requires.
  target_compile_options(featurewell_options INTERFACE -msse4.2)
endif()
if(FEATUREWELL_SANITIZE)
  set(flags -fsanitize=${FEATUREWELL_SANITIZE} -fno-sanitize-recover=all)
  target_compile_options(featurewell_options INTERFACE ${flags} -O1 -g1)
  target_link_options(featurewell_options INTERFACE ${flags})
endif()

# Gives a target the sources of src/<folder>. Its include path has a link to that folder and to
# those of what it links, and nothing else, so an include in the wrong direction does not build.
function(compile_folder target folder)
  set(headers "${PROJECT_BINARY_DIR}/layers/${folder}")
  file(MAKE_DIRECTORY "${headers}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/src/${folder}" "${headers}/${folder}" SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "src/${folder}/*.cc")
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} PUBLIC "${headers}")
endfunction()

function(add_layer name)
  add_library(${name} OBJECT)
  compile_folder(${name} ${name})
  target_link_libraries(${name} PUBLIC featurewell_options ${FEATUREWELL_LAYERS} ${ARGN})
  set(FEATUREWELL_LAYERS ${FEATUREWELL_LAYERS} ${name} PARENT_SCOPE)
endfunction()

# The engine: every layer, in one shared library.
function(link_layers name)
  add_library(${name} SHARED)
  target_link_libraries(${name} PUBLIC ${FEATUREWELL_LAYERS})
  target_link_options(${name} PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)
endfunction()
