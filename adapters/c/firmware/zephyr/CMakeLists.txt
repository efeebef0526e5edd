if(CONFIG_TALLYMARK)
  include("${CMAKE_CURRENT_LIST_DIR}/../cmake/tallymark.cmake")
  tallymark_add_library("${CONFIG_TALLYMARK_RUST_TARGET}" CONFIG_)

  zephyr_include_directories(include ../include)
  zephyr_library_named(tallymark)
  zephyr_library_sources(tallymark_zephyr.c)
  zephyr_library_link_libraries(tallymark::firmware)
endif()
