# For add_subdirectory(). Set TALLYMARK_RUST_TARGET and any other settings first, then link tallymark::firmware.
cmake_minimum_required(VERSION 3.20)

include("${CMAKE_CURRENT_LIST_DIR}/cmake/tallymark.cmake")
tallymark_add_library("${TALLYMARK_RUST_TARGET}" "")
# The library is one object, so without this a firmware gets every call.
target_link_options(tallymark::firmware INTERFACE LINKER:--gc-sections)
