# A project of its own, since its store has other sizes than that of the other tests.
cmake_minimum_required(VERSION 3.20)
project(lending C)

set(CMAKE_C_STANDARD 11)
add_compile_options(-Os -Wall -Wextra -Werror)

set(TALLYMARK_RUST_TARGET thumbv6m-none-eabi)
set(TALLYMARK_PAGE_SIZE 1024)
set(TALLYMARK_NAMES 3)
set(TALLYMARK_LENT 1)
add_subdirectory(../../../adapters/c/firmware tallymark)

set(examples ${CMAKE_CURRENT_SOURCE_DIR}/../../../examples/c-firmware)
add_executable(lending lending.c ../rig.c ${examples}/board.c ${examples}/sync.c)
target_include_directories(lending PRIVATE .. ${examples})
target_link_libraries(lending tallymark::firmware)
target_link_options(lending PRIVATE -T ${examples}/microbit.ld)
