// A fault, cuInit and the environment all last for a process. So when a run selects several
// tests, this starts the program again for each of them.

#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <string>

namespace {

bool passes_alone(const std::string& test) {
  std::string program = "/proc/self/exe";
  std::string filter = "--gtest_filter=" + test;
  std::string brief = "--gtest_brief=1";
  const std::array<char*, 4> arguments{program.data(), filter.data(), brief.data(), nullptr};
  pid_t child = 0;
  int status = 0;
  return posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

class isolation : public testing::EmptyTestEventListener {
  void OnTestProgramStart(const testing::UnitTest& tests) override {
    if (tests.test_to_run_count() <= 1) return;
    int failures = 0;
    for (int i = 0; i < tests.total_test_suite_count(); ++i) {
      const testing::TestSuite& suite = *tests.GetTestSuite(i);
      for (int j = 0; j < suite.total_test_count(); ++j) {
        if (!suite.GetTestInfo(j)->should_run()) continue;
        const std::string test = std::string{suite.name()} + "." + suite.GetTestInfo(j)->name();
        std::printf("%s\n", test.c_str());
        std::fflush(stdout);
        if (!passes_alone(test)) ++failures;
      }
    }
    std::printf("%d of %d tests failed\n", failures, tests.test_to_run_count());
    std::exit(failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new isolation);
  return RUN_ALL_TESTS();
}
