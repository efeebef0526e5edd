name: tallymark
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
