#include <cstdio>

#include "tests/examples/tiny_model.hpp"

int main(int argc, char** argv) {
  if (argc != 2 || argv[1][0] == '-') {
    std::fputs("usage: gpt2-tiny-model FOLDER\n", stderr);
    return 2;
  }
  gantry::testing::tiny_model{}.save(argv[1]);
}
