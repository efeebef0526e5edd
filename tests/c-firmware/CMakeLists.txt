# The examples, and the tests of the C library for firmware. `cargo xtask firmware` builds and runs them.
cmake_minimum_required(VERSION 3.20)
project(tests C)

set(CMAKE_C_STANDARD 11)
add_compile_options(-Os -Wall -Wextra -Werror)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

# The examples do not need these, but one build of the library serves both.
set(TALLYMARK_SHARED_REGION ON)
set(TALLYMARK_RETAINED_GRANT ON)
set(examples ${CMAKE_CURRENT_SOURCE_DIR}/../../examples/c-firmware)
add_subdirectory(${examples} examples)

add_library(rig OBJECT rig.c ${examples}/sale.c)
target_include_directories(rig PUBLIC ${examples})
target_link_libraries(rig PUBLIC board)

foreach(test clocks cuts holds regions)
  add_executable(${test} ${test}.c)
  target_link_libraries(${test} rig board)
endforeach()
target_compile_definitions(regions PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/../samples")
