#pragma once

#include <gantry/gantry.hpp>
#include <gantry/ptx/builder.hpp>

#include "tests/support/rig.hpp"
#include "tests/support/toolchain.hpp"

namespace gantry::testing {

/// Runs kernels that work in place on one array.
struct builder_bench : ::testing::Test {
  /// Also has ptxas judge the text, where there is one.
  template <class T, class Form = shape>
  std::vector<T> run_text(const std::string& text, const Form& form, const std::vector<T>& data) {
    if (std::filesystem::exists(GANTRY_CUDA_BIN "/ptxas")) {
      EXPECT_TRUE(assembles(text, "sm_90")) << text;
    }
    const kernel<void(T*)> loaded{program::from_ptx(device, text), "k"};
    job work = gpu.make_job();
    const buffer<T> array = work.allocate<T>(data.size());
    work.upload(data, array);
    work.launch(loaded, form, array);
    return work.download(array).get();
  }

  template <class T, class Form = shape>
  std::vector<T> run(const Form& form, const std::vector<T>& data,
                     const std::type_identity_t<std::function<void(ptx::pointer<T>)>>& body) {
    code.kernel<void(T*)>("k", {"data"}, body);
    return run_text(std::exchange(code, ptx::builder{"sm_90"}).text(), form, data);
  }

  gantry::device device;
  executor gpu{device};
  ptx::builder code{"sm_90"};
};

}  // namespace gantry::testing
