# A toolchain file for a Cortex-M0 with no C library.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m0 -mthumb -ffreestanding -ffunction-sections")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-nostdlib -Wl,-z,noexecstack")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
