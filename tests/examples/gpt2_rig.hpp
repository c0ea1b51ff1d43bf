#pragma once

#include <unistd.h>

#include "examples/gpt2/completion.hpp"
#include "tests/examples/tiny_model.hpp"
#include "tests/support/rig.hpp"

namespace gantry::testing {

/// A device, and the tiny model in a folder named "tiny".
class gpt2_rig : public rig {
 public:
  gpt2_rig() { tiny.save(folder); }
  ~gpt2_rig() override { std::filesystem::remove_all(folder.parent_path()); }

  struct generated {
    std::string text;
    std::vector<gpt2::token> tokens;
  };

  static generated generate(const gpt2::model& model, executor& gpu, const gpt2::task& work) {
    gpt2::completion running{model, gpu.make_job(), work};
    std::string text;
    while (!running.finished()) text += running.accept(running.step().get());
    return {text, running.tokens()};
  }

  tiny_model tiny;
  std::filesystem::path folder = scratch_folder() / "tiny";

 private:
  static std::filesystem::path scratch_folder() {
    std::string name = std::filesystem::temp_directory_path() / "gantry-gpt2-XXXXXX";
    if (!mkdtemp(name.data())) throw std::runtime_error{"cannot make " + name};
    return name;
  }
};

}  // namespace gantry::testing
