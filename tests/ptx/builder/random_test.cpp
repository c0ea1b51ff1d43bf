// Random programs. One walk of a seeded sequence either writes the kernel or runs one thread of it
// on the host, so the two can be compared.

#include <gantry/ptx/target.hpp>

#include <random>

#include "tests/ptx/builder/bench.hpp"

namespace gantry::testing {
namespace {

using dice = std::minstd_rand;

struct on_host {
  template <class T>
  using held = T;

  template <class To>
  static To convert(auto from) {
    return static_cast<To>(from);
  }
  static void branch(bool condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
    condition ? then() : otherwise();
  }
  static void repeat(unsigned times, const std::function<void()>& body) {
    while (times-- > 0) body();
  }
  static void use_feature(unsigned /*which*/) {}
};

struct on_device {
  template <class T>
  using held = ptx::var<T>;

  template <class To, class From>
  static ptx::value<To> convert(From&& from) {
    return ptx::convert<To>(std::forward<From>(from));
  }
  static void branch(ptx::value<bool> condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
    ptx::if_(condition, then, otherwise);
  }
  static void repeat(ptx::value<unsigned> times, const std::function<void()>& body) {
    ptx::for_(0, times, [&](auto) { body(); });
  }
  static void use_feature(unsigned /*which*/) {}
};

/// Adds what only some targets have. Such a program is assembled, and never run.
struct with_features : on_device {
  static void use_feature(unsigned which) {
    const auto tile = ptx::dynamic_shared<ptx::half>();
    std::array<ptx::var<float>, 4> sums;
    const auto small = tile.as<ptx::bfloat16x2>();
    switch (which % 12) {
      case 0:
        return ptx::multiply_matrices(sums, ptx::load_matrices<4>(tile),
                                      ptx::load_matrices<2>(tile));
      case 1:
        return ptx::multiply_matrices(sums, ptx::load_matrices<2>(tile),
                                      ptx::load_matrices<1>(tile, true));
      case 2: return ptx::wait_for_copies(which % 5);
      case 3: return ptx::cluster_barrier();
      case 4: *small *= small[1]; return;
      case 5: *small = ptx::fma(ptx::abs(small[1]), small[2], small[3]); return;
      case 6:
        *tile.as<ptx::bfloat16>() = ptx::convert<ptx::bfloat16>(ptx::approx_tanh(sums[0]));
        return;
      case 7: ptx::atomic_add(tile.as<double>(), ptx::convert<double>(ptx::clock())); return;
      default: *tile -= ptx::abs(tile[which]);
    }
  }
};

template <class Machine>
class random_program {
  template <class T>
  using held = typename Machine::template held<T>;

 public:
  explicit random_program(const auto& thread) : word_{thread * 2654435761U + 1U} {}

  /// Gives a digest of all the variables.
  auto run(unsigned seed) {
    write_block(seed, 0, 30);
    return wide_ * std::uint64_t{31} + to<std::uint64_t>(word_) +
           to<std::uint64_t>(signed_) * std::uint64_t{7} +
           to<std::uint64_t>(to<unsigned>(short_) << 8U) +
           to<std::uint64_t>(to<std::int64_t>(real_ * 1024.0)) +
           to<std::uint64_t>(to<int>(single_ * 64.0F)) + to<std::uint64_t>(flag_);
  }

 private:
  template <class To, class From>
  static auto to(From&& from) {
    return Machine::template convert<To>(std::forward<From>(from));
  }

  void write_block(unsigned seed, unsigned depth, unsigned steps) {
    dice roll{seed + 1};
    roll.discard(3);
    for (unsigned i = 0; i < steps; ++i) {
      const auto choice = static_cast<unsigned>(roll() % (depth < 3 ? 20 : 17));
      const auto k = static_cast<unsigned>(roll());
      const auto inner = [&](unsigned which) {
        return [=, this] { write_block(k + which, depth + 1, 4); };
      };
      if (choice == 17) {
        Machine::repeat(word_ % 4U, inner(0));
      } else if (choice > 17) {
        Machine::branch(flag_, inner(1), inner(2));
      } else {
        write_step(choice, k);
      }
    }
  }

  /// Nothing here overflows a signed type or leaves a float's whole part beyond an int.
  void write_step(unsigned choice, unsigned k) {
    const auto small = static_cast<int>(k % 2000) - 1000;
    switch (choice) {
      case 0: word_ = word_ * (k | 1U) + to<unsigned>(signed_); break;
      case 1: word_ ^= word_ >> (k % 32); break;
      case 2: word_ += to<unsigned>(wide_ >> (word_ % 64U)) / (to<unsigned>(short_) + 1U); break;
      case 3: wide_ = (wide_ << (k % 64)) - to<std::uint64_t>(signed_) * std::uint64_t{k}; break;
      case 4: wide_ = (~wide_ | to<std::uint64_t>(word_)) % (std::uint64_t{k} * k + 1); break;
      case 5: signed_ = to<int>(word_) % 30000 * small; break;
      case 6:
        signed_ = (-signed_ >> (k % 8)) / (small | 1) + to<int>(to<std::int8_t>(word_));
        break;
      case 7:
        short_ = to<std::uint16_t>(to<unsigned>(short_) * word_ +
                                   to<unsigned>(to<std::uint8_t>(signed_)));
        break;
      case 8: short_ -= to<std::uint16_t>(wide_); break;
      case 9: single_ = single_ * 0.37F + to<float>(signed_ % 1000) / 3.0F; break;
      case 10: real_ = real_ / 1.7 - to<double>(single_) * 0.1 + to<double>(word_); break;
      case 11: single_ = to<float>(real_ / 1e9) - to<float>(flag_); break;
      case 12: signed_ = to<int>(single_) + to<int>(to<std::int16_t>(word_)); break;
      case 13: flag_ = (word_ & (1U << k % 32)) != 0U; break;
      case 14: flag_ = signed_ <= small || (single_ > 1.0F && !flag_); break;
      case 15: flag_ = to<std::int8_t>(word_) < to<std::int8_t>(wide_) && to<bool>(short_); break;
      default: Machine::use_feature(k);
    }
  }

  held<unsigned> word_;
  held<std::uint64_t> wide_{std::uint64_t{0x9e37'79b9'7f4a'7c15}};
  held<int> signed_{-3};
  held<std::uint16_t> short_{std::uint16_t{60'000}};
  held<float> single_{0.5F};
  held<double> real_{-2.0};
  held<bool> flag_{true};
};

template <class Machine>
void write_random(const ptx::pointer<std::uint64_t>& out, unsigned seed) {
  const ptx::value thread = ptx::global_index();
  out[thread] = random_program<Machine>{thread}.run(seed);
}

using RandomPrograms = builder_bench;

TEST_F(RandomPrograms, GiveWhatTheSameCppGives) {
  constexpr unsigned threads = 70, seeds = 20;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const std::vector<std::uint64_t> digests =
        run({.block = threads}, std::vector<std::uint64_t>(threads),
            [&](auto out) { write_random<on_device>(out, seed); });
    for (unsigned thread = 0; thread < threads; ++thread) {
      ASSERT_EQ(digests[thread], random_program<on_host>{thread}.run(seed))
          << "seed " << seed << ", thread " << thread;
    }
  }
}

TEST_F(RandomPrograms, PassPtxasOnEveryTargetThatValidationAccepts) {
  NEEDS_PTXAS();
  unsigned refused = 0, seed = 100;
  for (const ptx::target& target : ptx::known_targets()) {
    if (target.architecture < 75 || target.architecture == 101)
      continue;  // This ptxas has none of those.
    std::string name{target.name};
    for (unsigned accepted = 0; accepted < 2; ++seed) {
      ptx::builder one{name};
      one.kernel<void(std::uint64_t*)>("k", {"out"},
                                       [&](auto out) { write_random<with_features>(out, seed); });
      try {
        EXPECT_TRUE(assembles(one.text(), name)) << "seed " << seed;
        ++accepted;
      } catch (const error& lacking) {
        ASSERT_LT(target.architecture, 90U) << lacking.what();
        ASSERT_LT(++refused, 200U) << lacking.what();
      }
    }
  }
  EXPECT_GT(refused, 0U);
}

}  // namespace
}  // namespace gantry::testing
