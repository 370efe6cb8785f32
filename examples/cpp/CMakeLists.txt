# cmake -S examples/cpp -B /tmp/ranker -Dfeaturewell_DIR=$(python -c "import featurewell as f; print(f.cmake_dir())")
cmake_minimum_required(VERSION 3.25)
project(ranker LANGUAGES CXX)

find_package(featurewell REQUIRED)

add_executable(ranker ranker.cc)
target_link_libraries(ranker PRIVATE featurewell::featurewell)
