// The validator against ptxas, for a table of features by targets and by versions.

#include <set>
#include <span>

#include "ptx/parser.hpp"
#include "ptx/spelling.hpp"
#include "ptx/validate/need.hpp"
#include "ptx/validate/validate.hpp"
#include "tests/ptx/assembler.hpp"

namespace gantry::ptx {
namespace {

// clang-format off
/// An instruction, or with a leading dot a kernel's directive.
constexpr auto features = std::to_array<std::string_view>({
    "add.s32 r, r, r",
    "add.s16x2 r, r, r",
    "min.relu.s32 r, r, r",
    "bmsk.clamp.b32 r, r, r",
    "dp4a.u32.s32 r, r, r, r",
    "lop3.or.b32 r|p, r, r, r, 0x80, p",
    "add.f32x2 d, d, d",
    "add.f32.f16 f, h, f",
    "add.bf16 h, h, h",
    "fma.rn.bf16x2 r, r, r, r",
    "fma.rn.relu.f16 h, h, h, h",
    "fma.rn.oob.f16 h, h, h, h",
    "abs.f16 h, h",
    "min.f16x2 r, r, r",
    "min.NaN.f32 f, f, f",
    "min.xorsign.abs.f32 f, f, f",
    "min.f32 f, f, f, f",
    "tanh.approx.f32 f, f",
    "tanh.approx.bf16 h, h",
    "setp.lt.bf16 p, h, h",
    "cvt.rn.bf16.f32 h, f",
    "cvt.f32.bf16 f, h",
    "cvt.rn.bf16.s32 h, r",
    "cvt.rn.f16x2.f32 r, f, f",
    "cvt.rna.tf32.f32 r, f",
    "cvt.rn.tf32.f32 r, f",
    "cvt.rn.satfinite.e4m3x2.f32 h, f, f",
    "cvt.rn.satfinite.e2m3x2.f32 h, f, f",
    "cvt.rs.f16x2.f32 r, f, f, r",
    "cvt.pack.sat.u4.s32.b32 r, r, r, r",
    "mov.u32 r, %cluster_ctarank",
    "mov.u32 r, %clusterid.x",
    "mov.u32 r, %aggr_smem_size",
    "mov.u64 d, %current_graph_exec",
    "mov.b32 r, %reserved_smem_offset_begin",
    "ld.global.L1::evict_last.u32 r, [d]",
    "ld.global.L2::128B.u32 r, [d]",
    "ld.global.L2::256B.u32 r, [d]",
    "ld.global.L2::cache_hint.u32 r, [d], d",
    "ld.global.v4.u64 {d, d, d, d}, [d]",
    "ld.shared::cta.u32 r, [r]",
    "ld.shared::cluster.u32 r, [r]",
    "ld.acquire.cluster.u32 r, [d]",
    "st.mmio.relaxed.sys.u32 [d], r",
    "st.bulk [d], d, 0",
    "cvta.param.u64 d, d",
    "mapa.u64 d, d, r",
    "discard.global.L2 [d], 128",
    "atom.global.add.noftz.f16 h, [d], h",
    "atom.global.add.noftz.bf16 h, [d], h",
    "red.global.add.v2.f32 [d], {f, f}",
    "multimem.ld_reduce.add.u32 r, [d]",
    "cp.async.ca.shared.global [r], [d], 4",
    "cp.async.cg.shared.global [r], [d], 16, p",
    "cp.async.wait_group 0",
    "cp.async.bulk.global.shared::cta.bulk_group [d], [r], 16",
    "cp.async.bulk.global.shared::cta.bulk_group.cp_mask [d], [r], 16, h",
    "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group [d, {r, r, r, r, r}], [r]",
    "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [r], r, [r]",
    "tensormap.replace.tile.rank.global.b1024.b32 [d], r",
    "barrier.cta.sync 0",
    "barrier.cluster.arrive.relaxed",
    "fence.proxy.async",
    "mbarrier.init.shared.b64 [r], 32",
    "mbarrier.arrive.shared.b64 d, [r], 2",
    "mbarrier.try_wait.parity.shared.b64 p, [r], 0",
    "griddepcontrol.wait",
    "clusterlaunchcontrol.try_cancel.async.mbarrier::complete_tx::bytes.b128 [d], [d]",
    "setmaxnreg.dec.sync.aligned.u32 64",
    "shfl.up.b32 r, r, 1, 0",
    "match.any.sync.b32 r, r, -1",
    "redux.sync.add.s32 r, r, -1",
    "redux.sync.min.f32 f, f, -1",
    "elect.sync r|p, -1",
    "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {r, r}, [r]",
    "ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {r, r}, [r]",
    "stmatrix.sync.aligned.m8n8.x1.shared.b16 [r], {r}",
    "movmatrix.sync.aligned.m8n8.trans.b16 r, r",
    "wmma.load.a.sync.aligned.row.m16n16k16.bf16 {r, r, r, r}, [d]",
    "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {f, f, f, f}, {r, r}, {r}, {f, f, f, f}",
    "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {f, f, f, f}, {r, r}, {r}, {f, f, f, f}",
    "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r, r}, {r, r, r, r}, {r, r}, {r, r}",
    "mma.sync.aligned.m8n8k16.row.col.s32.s8.u8.s32 {r, r}, {r}, {r}, {r, r}",
    "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {d, d, d, d}, {d, d}, {d}, {d, d, d, d}",
    "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32 {f, f, f, f}, {r, r, r, r}, {r, r}, {f, f, f, f}",
    "mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f16.e2m1.e2m1.f16 {r, r}, {r, r, r, r}, {r, r}, {r, r}",
    "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r, r}, {r, r}, {r, r}, {r, r}, r, 0",
    "wgmma.fence.sync.aligned",
    "tcgen05.fence::before_thread_sync",
    "tcgen05.shift.cta_group::1.down [r]",
    "tcgen05.ld.red.sync.aligned.32x32b.x2.min.u32 {r, r}, r, [r]",
    ".maxntid 128",
    ".reqnctapercluster 2",
    ".maxclusterrank 4",
});
// clang-format on

constexpr unsigned first_feature_line = 4;

/// A feature a line. The directives come last, each on a kernel of its own.
std::string feature_text(const target& on, isa_version version,
                         std::span<const std::string_view> chosen) {
  std::string text = ".version " + to_text(version) + "\n.target " + std::string{on.name} +
                     "\n.address_size 64 .entry k() { .reg .pred p; .reg .b16 h; .reg .b32 r; "
                     ".reg .f32 f; .reg .b64 d;\n";
  for (const std::string_view feature : chosen) {
    if (feature.starts_with('.')) {
      text.append("} .entry k").append(std::to_string(text.size())).append("() ");
    }
    text.append(feature).append(feature.starts_with('.') ? " { ret;\n" : ";\n");
  }
  return text + "}\n";
}

/// Returns the features that both accept.
std::vector<std::string_view> compare_with_ptxas(const target& on, isa_version version) {
  const std::string text = feature_text(on, version, features);
  const std::string log =
      testing::run_assembler(text, "-arch=compute" + std::string{on.name.substr(2)}).log;
  std::set<unsigned> refused;
  for (const diagnostic& found : validate(text)) refused.insert(found.line);
  std::vector<std::string_view> accepted;
  for (unsigned i = 0; i < features.size(); ++i) {
    const unsigned line = first_feature_line + i;
    const bool by_ptxas = log.find("line " + std::to_string(line) + "; error") != std::string::npos;
    EXPECT_EQ(refused.contains(line), by_ptxas)
        << features[i] << " on " << on.name << " with ISA " << to_text(version);
    if (!by_ptxas) accepted.push_back(features[i]);
  }
  return accepted;
}

TEST(features, agree_with_ptxas_on_every_target) {
  NEEDS_PTXAS();
  std::set<std::string_view> accepted_somewhere;
  for (const target& on : known_targets()) {
    if (on.architecture < 75) continue;
    const std::vector<std::string_view> accepted = compare_with_ptxas(on, {9, 0});
    const auto built = testing::run_assembler(feature_text(on, {9, 0}, accepted),
                                              "-O0 -arch=" + std::string{on.name});
    EXPECT_TRUE(built.accepted) << on.name << ": " << built.log;
    accepted_somewhere.insert(accepted.begin(), accepted.end());
  }
  // Only shfl without .sync is gone from them all, so no row is merely misspelt.
  EXPECT_EQ(accepted_somewhere.size(), features.size() - 1);
}

TEST(features, agree_with_ptxas_in_every_version) {
  NEEDS_PTXAS();
  for (const auto& [major, first, last] : {std::array{6U, 3U, 5U}, {7, 0, 8}, {8, 0, 8}}) {
    for (isa_version version{major, first}; version.minor <= last; ++version.minor) {
      for (const char* name : {"sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a"}) {
        const target on = parse_target(name);
        // Older targets would only repeat the test above.
        const bool recent = on.architecture >= (major == 8 ? 89 : major == 7 ? 80 : 75);
        if (recent && on.least_isa <= version) compare_with_ptxas(on, version);
      }
    }
  }
}

TEST(features, have_a_least_target_and_version_that_serve) {
  const target oldest = parse_target("sm_75");
  for (const std::string_view& feature : features) {
    if (feature.starts_with("shfl.up")) continue;
    const auto serves = [&](const target& on, isa_version version) {
      return validate(feature_text(on, version, {&feature, 1})).empty();
    };
    const auto [on, version] =
        least_requirements(parse(feature_text(oldest, {6, 3}, {&feature, 1})));
    EXPECT_TRUE(serves(on, version)) << feature;
    if (version.minor > 0) {
      EXPECT_FALSE(serves(on, {version.major, version.minor - 1})) << feature;
    }
    for (const target& earlier : known_targets()) {
      if (earlier.name == on.name) break;
      EXPECT_FALSE(earlier.architecture >= 75 && serves(earlier, {9, 0})) << feature;
    }
  }
}

}  // namespace
}  // namespace gantry::ptx
