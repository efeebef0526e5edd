# Has cargo build the library. Plain CMake, the Zephyr module and the ESP-IDF component all use this.

# Adds the imported library tallymark::firmware, for a Rust target such as thumbv7em-none-eabihf.
# The settings are the variables <prefix>TALLYMARK_*, and one that is not set keeps its default.
function(tallymark_add_library rust_target prefix)
  get_filename_component(crate "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" DIRECTORY)
  find_program(TALLYMARK_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
  if(NOT TALLYMARK_CARGO)
    message(FATAL_ERROR "Tallymark is built by cargo; install Rust, or set TALLYMARK_CARGO")
  elseif(NOT rust_target)
    message(FATAL_ERROR "set ${prefix}TALLYMARK_RUST_TARGET to the chip's Rust target, such as thumbv7em-none-eabihf")
  endif()

  set(settings "")
  foreach(setting PAGE_SIZE WRITE_SIZE FIXED_LAYOUT NAMES HOLDS KEYS ITEMS LENT TICK_HZ TICK_BITS)
    set(value "${${prefix}TALLYMARK_${setting}}")
    if(NOT value STREQUAL "")
      list(APPEND settings "TALLYMARK_${setting}=${value}")
    endif()
  endforeach()

  set(flags "")
  foreach(feature numbers stocktakes shared-region retained-grant)
    string(MAKE_C_IDENTIFIER "${feature}" option)
    string(TOUPPER "${option}" option)
    if(${prefix}TALLYMARK_${option})
      list(APPEND flags "--features=${feature}")
    endif()
  endforeach()
  if(${prefix}TALLYMARK_LENT)
    list(APPEND flags --features=lending)
  endif()
  # The packaged crate has no lock file.
  if(EXISTS "${crate}/Cargo.lock")
    list(APPEND flags --locked)
  endif()

  set(TALLYMARK_CARGO_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds Tallymark")
  set(library "${CMAKE_CURRENT_BINARY_DIR}/libtallymark_firmware.a")
  # It runs at every build, since only cargo knows what is out of date.
  add_custom_target(tallymark_cargo
    COMMAND "${CMAKE_COMMAND}" -E env ${settings} "${TALLYMARK_CARGO}" build --release ${flags}
            --target "${rust_target}" --target-dir "${TALLYMARK_CARGO_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different
            "${TALLYMARK_CARGO_DIR}/${rust_target}/release/libtallymark_firmware.a" "${library}"
    BYPRODUCTS "${library}"
    WORKING_DIRECTORY "${crate}"
    USES_TERMINAL VERBATIM)

  add_library(tallymark::firmware STATIC IMPORTED GLOBAL)
  add_dependencies(tallymark::firmware tallymark_cargo)
  set_target_properties(tallymark::firmware PROPERTIES
    IMPORTED_LOCATION "${library}"
    INTERFACE_INCLUDE_DIRECTORIES "${crate}/include")
endfunction()
