#include <gantry/device.hpp>

#include <cstdio>

int main() try {
  std::printf("driver: %s\n", gantry::device{}.properties().driver.c_str());
} catch (const std::exception& failure) {
  std::printf("%s\n", failure.what());
  return 1;
}
