find_package(GTest CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
add_executable(engine_tests ${sources})
target_link_libraries(engine_tests PRIVATE featurewell GTest::gmock_main)
target_compile_options(engine_tests PRIVATE -O1)
add_test(NAME engine_tests COMMAND engine_tests --gtest_brief=1)
