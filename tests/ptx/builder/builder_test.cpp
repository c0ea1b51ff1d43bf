#include <gmock/gmock.h>

#include <gantry/ptx/async_copies.hpp>

#include <cmath>
#include <numeric>

#include "tests/ptx/builder/bench.hpp"

namespace gantry::testing {
namespace {

using ptx::convert;
using ptx::pointer;
using ptx::value;
using ptx::var;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using numbers = std::vector<unsigned>;

template <class A, class B>
concept adds = requires(A a, B b) { std::move(a) + std::move(b); };
template <class Element, class B>
concept stores = requires(pointer<Element> to, B b) { to[0] = b; };
template <class A>
concept reads_later = requires(A named) { named + 1.0F; };

static_assert(adds<value<float>, value<float>> && adds<var<float>, float>);
static_assert(!adds<value<float>, value<int>> && !adds<value<int>, var<unsigned>>);
static_assert(!adds<value<float>, double> && !adds<value<float>, int> && !adds<value<int>, float>);
static_assert(!adds<value<bool>, value<bool>> && !adds<value<std::int8_t>, value<std::int8_t>>);
static_assert(!adds<pointer<float>, value<float>>);
static_assert(stores<float, value<float>> && !stores<float, value<double>>);
static_assert(!stores<const float, value<float>>);
static_assert(!std::is_assignable_v<value<int>&, value<int>>);
static_assert(!std::is_convertible_v<value<bool>, bool>);
static_assert(!std::is_convertible_v<pointer<int, ptx::space::shared>, pointer<int>>);
static_assert(!std::is_convertible_v<pointer<const int>, pointer<int>>);
static_assert(!reads_later<ptx::reference<float, ptx::space::global>>);
template <class A>
concept updates_later = requires(A named) { named += 1.0F; };
static_assert(updates_later<var<float>> &&
              !updates_later<ptx::reference<float, ptx::space::global>>);

using Builder = builder_bench;

TEST_F(Builder, AValueKeepsWhatItsSourceHeld) {
  const auto body = [](pointer<int> data) {
    var counter{data[0]};
    const value before = counter;
    var copy = counter;
    const value first = data[1];
    counter += 10;
    copy <<= 2;
    data[1] *= 3;
    data[2] = data[1];
    data[0] = before + first;
    data[3] = counter;
    (data + 6)[value{-2}] = copy;
    (data + 6 - ptx::grid_size())[0].update([](auto old) { return -old; });
  };
  EXPECT_THAT(run<int>({}, {1, 2, 0, 0, 0, 9}, body), ElementsAre(3, 6, 6, 11, 4, -9));
}

TEST_F(Builder, VarsSwapAndSurviveLoops) {
  const auto body = [](pointer<unsigned> out) {
    var<unsigned> a = 1U, b = 1U, unused{out[0]};
    ptx::for_(0, 10, [&](auto) {
      const value old = a;
      a = b;
      b = old + b;
      var spare = a;
      spare = 0U;
    });
    const value before = b;
    ++b;
    unused = 5U;
    out[0] = before;
    out[1] = b;
    const auto table = ptx::local<unsigned*>(1);
    table[0] = ptx::select((a == 89) == (b != 0), out + 2, out);
    table[0][1] = a;
    try {
      ptx::if_(true, [&] { out[2] = 1; }, [] { throw 0; });
    } catch (int) {  // NOLINT: neither branch may be left
    }
  };
  EXPECT_THAT(run({}, numbers(4), body), ElementsAre(144, 145, 0, 89));
}

TEST_F(Builder, AGuardedLoadIntoAVarIsACopyCandidate) {
  code.kernel<void(unsigned*)>("k", {"data"}, [](auto data) {
    const auto tile = ptx::shared<unsigned>(4);
    const value i = ptx::thread_index();
    var<unsigned> loaded;
    ptx::if_(i < 3, [&] { loaded = data[i]; });
    tile[i] = loaded;
    ptx::barrier();
    data[i] = tile[3 - i];
  });
  const std::string rewritten = ptx::rewrite_async_copies(code.text());
  EXPECT_THAT(rewritten, HasSubstr("cp.async.ca"));
  EXPECT_THAT(run_text<unsigned>(rewritten, {.block = 4}, {1, 2, 3, 4}), ElementsAre(0, 3, 2, 1));
}

TEST_F(Builder, LoopsBreakContinueAndNeverWrap) {
  const auto body = [](pointer<unsigned> out) {
    ptx::for_(0, 100U, [&](auto i) {
      ptx::if_(i % 2 == 0, [] { ptx::continue_(); });
      ptx::for_(0, 3, [&](auto j) { ptx::if_(j == 1, ptx::break_, [&] { out[0] += i; }); });
      ptx::if_(i == 7, ptx::break_);
    });
    ptx::for_(0xffff'fff0U, 0xffff'ffffU, 7, [&](auto) { out[1] += 1; });
    ptx::for_(INT32_MIN, INT32_MAX, 1 << 30, [&](auto) { out[2] += 1; });
    ptx::for_(5, 5, [&](auto) { out[3] += 100; });
    var n{27U};
    ptx::while_([&] { return n != 1; },
                [&] {
                  n = ptx::select(n % 2 == 0, n / 2, n * 3 + 1);
                  out[3] += 1;
                });
    ptx::return_();
    out[0] = 0;
  };
  EXPECT_THAT(run({}, numbers(4), body), ElementsAre(16, 3, 4, 111));
}

TEST_F(Builder, FloatsAndConversionsFollowCpp) {
  const auto body = [](pointer<float> data) {
    const value nan = data[0], x = data[1];
    data[0] = convert<float>(nan != nan && !(nan == nan) && !(nan < x));
    data[1] = convert<float>(convert<int>(x)) + ptx::floor(x) * ptx::ceil(ptx::abs(x));
    data[2] = convert<float>(convert<std::int8_t>(value{200})) + ptx::sqrt(ptx::max(nan, 16.0F));
    const auto [low, high] =
        ptx::unpack(ptx::pack(convert<ptx::half>(x), convert<ptx::half>(2049.0F)));
    data[3] = convert<float>(ptx::fma(low, low, -low));
    data[4] = convert<float>(high);
    data[5] = convert<float>(convert<ptx::bfloat16>(257.5F));
    data[6] = ptx::approx_exp2(ptx::approx_log2(4.0F) + ptx::approx_sin(0.0F)) *
              ptx::approx_rsqrt(4.0F) * ptx::approx_cos(ptx::approx_tanh(0.0F));
    data[7] = convert<float>(ptx::popcount(ptx::bit_cast<unsigned>(1.0F)) + ptx::countl_zero(1ULL) +
                             ptx::multiply_high(1U << 31, 200));
  };
  EXPECT_THAT(run<float>({}, {NAN, -2.5F, 0, 0, 0, 0, 0, 0}, body),
              ElementsAre(1, -11, -52, 8.75F, 2048, 258, ::testing::FloatNear(2, 1e-3F), 170));
}

TEST_F(Builder, WarpsShuffleAndVote) {
  const auto body = [](pointer<std::uint64_t> out) {
    const value lane = ptx::lane_index();
    const value wide = convert<std::uint64_t>(lane) * 0x1'0000'0001U;
    const auto own = out + lane * 6;
    own[0] = ptx::shuffle(wide, 5);
    own[1] = ptx::shuffle_up(wide, 2);
    own[2] = convert<std::uint64_t>(ptx::shuffle_down(convert<float>(lane), 3));
    own[3] = convert<std::uint64_t>(ptx::shuffle_xor(lane, 1));
    ptx::warp_barrier();
    own[4] = convert<std::uint64_t>(ptx::ballot(lane < 3));
    own[5] = convert<std::uint64_t>(ptx::vote_any(lane == 9) && !ptx::vote_all(lane != 9));
  };
  const auto out = run({.block = 32}, std::vector<std::uint64_t>(192), body);
  for (std::uint64_t lane = 0; lane < 32; ++lane) {
    EXPECT_THAT(std::span{out}.subspan(6 * lane, 6),
                ElementsAre(0x5'0000'0005U, (lane < 2 ? lane : lane - 2) * 0x1'0000'0001U,
                            lane > 28 ? lane : lane + 3, lane ^ 1, 7, 1));
  }
}

TEST_F(Builder, AtomicsCountEveryThread) {
  const auto body = [](pointer<int> out) {
    const value i = ptx::global_index<int>();
    const auto in_block = ptx::shared<int>(1);
    ptx::if_(ptx::thread_index() == 0, [&] { *in_block = 0; });
    ptx::barrier();
    ptx::atomic_add(in_block, i);
    ptx::barrier();
    ptx::if_(ptx::thread_index() == 0, [&] { ptx::atomic_add(out, *in_block); });
    ptx::atomic_min(out + 1, -i);
    ptx::atomic_max(out + 2, i - 50);
    ptx::atomic_xor(out + 3, i);
    ptx::atomic_or(out + 4, i);
    ptx::atomic_and(out + 5, ~i);
    ptx::if_(ptx::atomic_compare_exchange(out + 6, 0, 1) == 0,
             [&] { ptx::atomic_add(out + 7, 1); });
    ptx::if_(ptx::atomic_exchange(out + 8, 1) == 0, [&] { ptx::atomic_add(out + 7, 1); });
  };
  EXPECT_THAT(run<int>({.grid = 3, .block = 33}, {0, 0, 0, 0, 0, -1, 0, 0, 0}, body),
              ElementsAre(4851, -98, 48, 99, 127, ~127, 1, 2, 1));
}

struct sample_record {
  bool flag;
  std::int16_t offset;
  double scale;
};

TEST_F(Builder, FunctionsRecurseAndPassEveryKindOfValue) {
  using scratch = pointer<unsigned, ptx::space::shared>;
  const auto factorial = code.declare_function<unsigned(unsigned)>("factorial");
  code.define(factorial, [&](auto n) {
    ptx::if_(n < 2, [] { ptx::return_<unsigned>(1); });
    return n * factorial(n - 1);
  });
  const auto flip = code.function<sample_record(sample_record, std::int8_t, bool)>(
      "flip", [](auto record, auto step, auto flag) {
        record[&sample_record::flag] = !flag;
        record[&sample_record::offset] += convert<std::int16_t>(step);
        return record;
      });
  const auto move_word =
      code.function<void(unsigned*, scratch)>("move_word", [](auto to, auto from) { *to = *from; });
  const auto body = [&](pointer<unsigned> out) {
    const scratch word = ptx::dynamic_shared<unsigned>() + 1;
    *word = factorial(6);
    move_word(out, word);
    ptx::structure<sample_record> before;
    before[&sample_record::offset] = 100;
    before[&sample_record::scale] = 2.5;
    const auto after = flip(before, -7, false);
    out[1] = convert<unsigned>(after[&sample_record::offset]);
    out[2] = convert<unsigned>(before[&sample_record::offset]);
    out[3] = convert<unsigned>(after[&sample_record::scale] * 2.0) +
             convert<unsigned>(after[&sample_record::flag]);
    out[4] = convert<unsigned>(out.is_null());
  };
  code.kernel<void(unsigned*)>("k", {"out"}, body);
  const std::string text = code.text();
  const kernel<void(unsigned*)> loaded{program::from_ptx(device, text), "k"};
  job work = gpu.make_job();
  const auto out = work.allocate<unsigned>(5);
  work.launch(loaded, {.shared_bytes = 8}, arg{"out", out});
  EXPECT_THAT(work.download(out).get(), ElementsAre(720, 93, 100, 6, 0));
  NEEDS_PTXAS();
  EXPECT_TRUE(assembles(text, "sm_90", true));
}

TEST_F(Builder, CopiesAsynchronouslyAndInVectors) {
  const auto body = [](pointer<unsigned> data) {
    const auto stage = ptx::shared<unsigned>(8), own = stage + 4;
    ptx::copy_async<4>(stage, data);
    ptx::commit_copies();
    ptx::copy_async(own, data + 4);
    ptx::commit_copies();
    ptx::wait_for_copies(1);
    const auto [a, b, c, d] = ptx::load<4>(stage);
    const auto spill = ptx::local<unsigned>(4);
    ptx::store(spill, std::array{d, c, b, a});
    ptx::wait_for_copies();
    ptx::store(data, ptx::load<2>(spill));
    ptx::store_volatile(data + 2, *own + ptx::load_volatile(data + 2));
  };
  EXPECT_THAT(run<unsigned>({}, {1, 2, 3, 4, 50}, body), ElementsAre(4, 3, 53, 4, 50));
}

template <class Small>
void write_tile_product(const pointer<float>& data) {
  const value lane = ptx::lane_index();
  const auto tiles = ptx::shared<Small>(384);
  ptx::for_(lane, 384U, 32, [&](auto i) { tiles[i] = convert<Small>(data[i]); });
  ptx::barrier();
  std::array<var<float>, 4> sums;
  const auto a = ptx::load_matrices<4>(tiles + (lane % 16 * 16 + lane / 16 * 8));
  const auto b = ptx::load_matrices<2>(tiles + (256 + lane % 16 * 8), true);
  ptx::multiply_matrices(sums, a, b);
  ptx::multiply_matrices(sums, std::array{a[0], a[1]}, std::array{b[0]});
  for (unsigned i = 0; i < 4; ++i)
    data[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = sums[i];
}

TEST_F(Builder, MultipliesMatricesOnTheTensorCores) {
  std::vector<float> data(384), expected(128);
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = static_cast<float>(i * 7 % 11) - 4;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    // All 16 columns of a, and then the first 8 again.
    for (std::size_t k = 0; k < 24; ++k)
      expected[i] += data[i / 8 * 16 + k % 16] * data[256 + k % 16 * 8 + i % 8];
  }
  for (const auto body : {write_tile_product<ptx::half>, write_tile_product<ptx::bfloat16>}) {
    std::vector<float> product = run({.block = 32}, data, body);
    product.resize(expected.size());
    EXPECT_EQ(product, expected);
  }
}

TEST_F(Builder, BlocksWaitForTheirGridOrCluster) {
  const auto rotate_with = [](auto wait) {
    return [wait](pointer<unsigned> data) {
      const value block = ptx::block_index();
      ptx::for_(0, 3, [&](auto) {
        const value next = data[(block + 1) % 4];
        wait(data + 4);
        ptx::if_(ptx::thread_index() == 0, [&] { data[block] = next; });
        wait(data + 4);
      });
    };
  };
  const shape four{.grid = 4, .block = 40};
  const numbers start{0, 1, 2, 3, 0};
  EXPECT_THAT(run(cooperative{four}, start, rotate_with(ptx::grid_barrier)),
              ElementsAre(3, 0, 1, 2, 0));
  const auto in_cluster = [](const pointer<unsigned>& word) {
    ptx::cluster_barrier();
    ptx::atomic_max(word, ptx::cluster_rank() * ptx::cluster_size());
  };
  EXPECT_THAT(run(cluster{four, 4}, start, rotate_with(in_cluster)), ElementsAre(3, 0, 1, 2, 12));
}

TEST_F(Builder, TheTextHasTheLeastVersionOrSaysWhatTheTargetLacks) {
  const auto text_for = [](std::string_view target, const std::function<void(pointer<float>)>& body,
                           const ptx::kernel_options& options = {}) {
    ptx::builder other{target};
    other.kernel<void(float*)>("tile", {"data"}, body, options);
    return other.text();
  };
  EXPECT_THAT(text_for("sm_75", [](auto) {}), HasSubstr(".version 6.3\n.target sm_75"));
  EXPECT_THAT(text_for("sm_75", [](auto to) { *to = ptx::approx_tanh(1.0F); }),
              HasSubstr(".version 7.0"));
  EXPECT_TRUE(throws(errc::invalid_ptx, [&] { text_for("sm_75", write_tile_product<ptx::half>); },
                     {"kernel 'tile': mma.sync.m16n8k16 requires sm_80+, target is sm_75"}));
  EXPECT_TRUE(throws(errc::invalid_ptx, [&] { text_for("sm_80", [](auto) {}, {.cluster = 2}); },
                     {"sm_90"}));
  const auto too_much = [](auto to) {
    for (const int count : {1, 12287}) *to = *ptx::shared<float>(count);
  };
  EXPECT_TRUE(
      throws(errc::invalid_ptx, [&] { text_for("sm_80", too_much); }, {"kernel 'tile'", "49168"}));
  EXPECT_TRUE(throws(errc::invalid_argument,
                     [&] { text_for("sm_80", [](auto) {}, {.block = {{64, 32}}}); }, {"64 x 32"}));
  EXPECT_TRUE(throws(errc::invalid_argument, [] { ptx::builder{"sm_08"}; }, {"sm_08"}));
}

TEST_F(Builder, NamesAndCommentsStayInTheirPlace) {
  using namespace std::string_literals;
  for (const std::string& name : {""s, "1st"s, "a b"s, "k(){trap;}//"s, "a\0b"s, "%r1"s, "$x"s,
                                  "\xc3\xa9"s, std::string(1025, 'x')}) {
    EXPECT_TRUE(throws(errc::invalid_argument, [&] { code.kernel<void()>(name, {}, [] {}); }));
    EXPECT_TRUE(throws(errc::invalid_argument, [&] { code.function<void()>(name, [] {}); }));
    EXPECT_TRUE(
        throws(errc::invalid_argument, [&] { code.kernel<void(int)>("ok", {name}, [](auto) {}); }));
  }
  for (const char* name : {"_", "A7", "WARP_SZ", "function_name", "inlined_at"}) {
    EXPECT_TRUE(throws(errc::invalid_argument, [&] { code.kernel<void()>(name, {}, [] {}); },
                       {"reserved"}));
  }
  EXPECT_TRUE(throws(errc::invalid_argument,
                     [&] { code.kernel<void(int, int)>("ok", {"a", "a"}, [](auto...) {}); },
                     {"two parameters"}));
  const auto odd = code.function<void()>("ret", [] {});
  code.kernel<void(int, int, int)>("add", {"_", "add", "WARP_SZ"}, [](auto...) {});
  EXPECT_TRUE(
      throws(errc::invalid_argument, [&] { code.function<void()>("add", [] {}); }, {"already"}));

  const auto body = [&](pointer<unsigned> out) {
    odd();
    for (const std::string& text : {"x\ntrap;"s, "x\rtrap;"s, "*/ trap; /*"s, "\0trap;"s,
                                    "\xe2\x80\xa8trap;"s, "ends in \\"s}) {
      ptx::comment(text);
      *out += 1;
    }
  };
  code.kernel<void(unsigned*)>("k", {"out"}, body);
  EXPECT_THAT(code.text(), HasSubstr("// x\n\t// trap;\n"));
  EXPECT_THAT(run_text(code.text(), {}, numbers{0}), ElementsAre(6));
}

TEST_F(Builder, MisuseIsRefusedAndAddsNothing) {
  const auto refused = [&](const std::function<void()>& body, std::string_view why) {
    return throws(errc::invalid_argument, [&] { code.kernel<void()>("k", {}, body); }, {why});
  };
  std::optional<value<unsigned>> leaked;
  const auto leak = [&] { leaked.emplace(ptx::thread_index()); };
  EXPECT_TRUE(refused(
      [&] {
        ptx::if_(true, leak);
        (void)(*leaked + 1);
      },
      "branch or loop that has ended"));
  code.kernel<void()>("source", {}, leak);
  EXPECT_TRUE(refused([&] { (void)(*leaked + 1); }, "another body"));
  EXPECT_TRUE(refused(ptx::break_, "outside a loop"));
  EXPECT_TRUE(refused([] { ptx::for_(0, 4, 0, [](auto) {}); }, "step of 0"));
  EXPECT_TRUE(refused([] { ptx::return_<int>(1); }, "return_"));
  EXPECT_TRUE(refused([] { ptx::shared<double>(SIZE_MAX / 4); }, "dynamic_shared"));
  EXPECT_TRUE(refused([] { ptx::depth(); }, "gantry::nest"));
  const auto wrong_space = [] {
    ptx::return_<pointer<int, ptx::space::local>>(ptx::local<int>(1));
    return ptx::shared<int>(1);
  };
  EXPECT_TRUE(throws(errc::invalid_argument,
                     [&] { code.function<pointer<int, ptx::space::shared>()>("f", wrong_space); },
                     {"return_"}));
  const auto foreign = ptx::builder{}.function<void()>("foreign", [] {});
  EXPECT_TRUE(refused([&] { foreign(); }, "another builder"));
  EXPECT_TRUE(throws(errc::invalid_argument, [] { ptx::barrier(); }, {"inside a body"}));

  const auto later = code.declare_kernel<void()>("later", {});
  EXPECT_TRUE(throws(errc::invalid_ptx, [&] { (void)code.text(); },
                     {"'later' is declared but not defined"}));
  code.define(later, [] {});
  EXPECT_TRUE(throws(errc::invalid_argument, [&] { code.define(later, [] {}); }, {"twice"}));
  EXPECT_THAT(program::from_ptx(device, code.text()).kernel_names(),
              ElementsAre("later", "source"));
}

}  // namespace
}  // namespace gantry::testing
