#include <iostream>

#include "other.cu.hpp"
#include "same.cu.hpp"
#include "switch.cu.hpp"

std::string_view ptx_of_library();

int main() {
  int status = 0;
  const auto expect = [&](std::string_view ptx, std::string_view text) {
    if (ptx.find(text) != std::string_view::npos) return;
    std::cerr << "there is no '" << text << "' in:\n" << ptx;
    status = 1;
  };
  expect(kernels::same_ptx(), ", 1111;");
  expect(kernels::same_ptx(), ".target sm_80");
  expect(kernels::switch_ptx(), ".entry named_like_a_keyword");
  expect(ptx_of_library(), ", 2222;");
  expect(my::code::other_ptx(), ", 3333;");
  expect(my::code::other_ptx(), ".target sm_75");
  return status;
}
