name: qmote
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
