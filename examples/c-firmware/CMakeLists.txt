cmake_minimum_required(VERSION 3.20)
project(till C)

set(TALLYMARK_RUST_TARGET thumbv6m-none-eabi)
set(TALLYMARK_PAGE_SIZE 1024)
set(TALLYMARK_FIXED_LAYOUT idworker)
set(TALLYMARK_NAMES 4)
set(TALLYMARK_HOLDS 2)
set(TALLYMARK_KEYS 4)
set(TALLYMARK_ITEMS 3)
add_subdirectory(../../adapters/c/firmware tallymark)

add_library(board OBJECT board.c)
target_link_libraries(board PUBLIC tallymark::firmware)
target_link_options(board PUBLIC -T ${CMAKE_CURRENT_SOURCE_DIR}/microbit.ld)

add_executable(first_id first_id.c)
target_link_libraries(first_id board)

add_executable(till till.c sale.c)
target_link_libraries(till board)
