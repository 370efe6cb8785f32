# Defines featurewell::featurewell. The library finds those that it needs relative to itself.
get_filename_component(_featurewell_folder "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
if(NOT TARGET featurewell::featurewell)
  add_library(featurewell::featurewell SHARED IMPORTED)
  set_target_properties(featurewell::featurewell PROPERTIES
    IMPORTED_LOCATION "${_featurewell_folder}/libfeaturewell.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_featurewell_folder}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_20)
endif()
unset(_featurewell_folder)
