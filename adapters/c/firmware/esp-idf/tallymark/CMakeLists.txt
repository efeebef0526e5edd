idf_component_register(SRCS tallymark_esp.c INCLUDE_DIRS include ../../include PRIV_REQUIRES esp_partition)

include("${CMAKE_CURRENT_LIST_DIR}/../../cmake/tallymark.cmake")
tallymark_add_library("${CONFIG_TALLYMARK_RUST_TARGET}" CONFIG_)
target_link_libraries(${COMPONENT_LIB} PUBLIC tallymark::firmware)
