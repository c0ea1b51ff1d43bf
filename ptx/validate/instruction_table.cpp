#include "ptx/validate/instruction_table.hpp"

namespace gantry::ptx {

// A row is `head modifiers : operands : need`, and goes on over indented lines. The first row that
// fits an instruction judges it. `$name = text` defines a shorthand, and `--` starts a comment.
//
// Head and modifiers. Types keep their order, as do state spaces. The rest may come in any.
//   add|sub, cp.async   opcodes that share the row; an opcode with modifiers that are always there
//   a|b, [a|b]          one of these; at most one of these
//   a@80/7.0, a*        a modifier with a need of its own (see need.hpp); any that starts so
//   !a|b                part of the feature's name in messages
//
// Operands: marks, a kind, and then more marks.
//   T U V W, u32, any   a register or constant of the instruction's 1st to 4th type, or of that one
//   [S] [R] []          an address in its first state space, in its second, or in any
//   #, #4|8             an integer constant; one of these
//   label, labels       a label; a .branchtargets list
//   pack                a vector whose elements add up to T
//   ...                 any number of operands, of which only the names are checked
//   =  _  &  %          before: is written; may be `_`; may be an address; may be a special
//   register
//   +                   after: the register may be wider than the type
//   *4  *v  *           after: a vector of four; as long as .v4 or .x4 says; of any length
//   |p  ?  @90/7.8      after: may be paired with a predicate; optional; has a need when given
constexpr std::string_view instruction_rows = R"(
$signed = s16|s32|s64
$unsigned = u16|u32|u64
$int = $signed|$unsigned
$word = u32|s32
$long = u64|s64
$bits = b16|b32|b64
$plain = $bits|$int|f32|f64
$half = f16|f16x2
$bhalf = bf16|bf16x2
$round = rn|rz|rm|rp
$whole = rni|rzi|rmi|rpi
$logic = and|or|xor
$blackwell = 100f,110f,120f/8.6
$tensor_core = 100f,110f/8.6

-- Integers
add|sub $int : =T T T
add|sub sat s32 : =T T T
add !u16x2|s16x2 : =T T T : 90/8.0
add|sub cc $word|u64@/4.3|s64@/4.3 : =T T T
addc|subc [cc] [sat] u16|s16|$word|u64@/4.3|s64@/4.3 : =T T T
mul hi|lo $int : =T T T
mul wide u16|s16 : =u32 T T
mul wide $word : =u64 T T
mad hi|lo $int : =T T T T
mad|mad24 hi sat s32 : =T T T T
mad wide u16|s16 : =u32 T T u32
mad wide $word : =u64 T T u64
mad hi|lo cc $word|u64@/4.3|s64@/4.3 : =T T T T : /3.0
madc hi|lo [cc] [sat] u16|s16|$word|u64@/4.3|s64@/4.3 : =T T T T : /3.0
mul24 hi|lo $word : =T T T
mad24 hi|lo $word : =T T T T
sad $int : =T T T T
div|rem|min|max $int : =T T T
abs|neg $signed : =T T
min|max !u16x2|s16x2 : =T T T : 90/8.0
min|max !relu s16x2|s32 : =T T T : 90/8.0
popc|clz b32|b64 : =u32 T
bfind [shiftamt] $word|$long : =u32 T
fns b32 : =T T T T : 30/6.0
brev b32|b64 : =T T
bfe $word|$long : =T T u32 u32
bfi b32|b64 : =T T T u32 u32
szext clamp|wrap $word : =T T u32 : 70/7.6
bmsk clamp|wrap b32 : =T T T : 70/7.6
dp4a $word $word : =u32 T U u32 : 61/5.0
dp2a lo|hi $word $word : =u32 T U u32 : 61/5.0

-- Logic and shifts
and|or|xor pred|$bits : =T T T
not pred|$bits : =T T
cnot $bits : =T T
lop3 b32 : =T T T T # : 50/4.3
lop3 !and|or b32 : =_T|p T T T # pred : 70/8.2
shf l|r clamp|wrap b32 : =T T T b32 : 32/3.1
shl $bits : =T T u32
shr $bits|$int : =T T u32
prmt b32 [f4e|b4e|rc8|ecl|ecr|rc16] : =T T T T

-- Floating point
testp finite|infinite|number|notanumber|normal|subnormal f32|f64 : =pred T
copysign f32|f64 : =T T T
add|sub|mul [$round] [ftz] [sat] f32 : =T T T
add|sub|mul [$round] f64 : =T T T
add|sub|mul [$round] [ftz] !f32x2 : =T T T : 100/8.6
add|sub|mul [rn] [ftz] [sat] !$half : =T T T : 53/4.2
add|sub|mul [rn] !$bhalf : =T T T : 90/7.8
add|sub [$round] [sat] !f32 !f16|bf16 : =T U T : 100/8.6
fma|mad $round [ftz] [sat] f32 : =T T T T
fma|mad $round f64 : =T T T T
fma $round [ftz] !f32x2 : =T T T T : 100/8.6
fma rn [ftz] [sat|relu@80/7.0] [oob@90/8.1] !$half : =T T T T : 53/4.2
fma $round [relu] [oob@90/8.1] !$bhalf : =T T T T : 80/7.0
fma $round [sat] !f32 !f16|bf16 : =T U U T : 100/8.6
div approx|full|$round [ftz] f32 : =T T T
div $round f64 : =T T T
abs|neg [ftz] f32 : =T T
abs|neg f64 : =T T
neg [ftz] !$half : =T T : 53/6.0
abs [ftz] !$half : =T T : 53/6.5
abs|neg !$bhalf : =T T : 80/7.0
min|max [ftz] [NaN@80/7.0] f32 : =T T T
min|max [ftz] [NaN] [abs] f32 : =T T T T@100/8.8
min|max f64 : =T T T
min|max [ftz] [NaN] !$half : =T T T : 80/7.0
min|max [NaN] !$bhalf : =T T T : 80/7.0
min|max [ftz] [NaN] !xorsign !abs f32|$half : =T T T : 86/7.2
min|max [NaN] !xorsign !abs $bhalf : =T T T : 86/7.2
rcp|sqrt approx|$round [ftz] f32 : =T T
rcp|sqrt $round f64 : =T T
rcp approx|$round ftz f64 : =T T
rsqrt approx [ftz] f32|f64 : =T T
sin|cos|lg2|ex2 approx [ftz] f32 : =T T
ex2 approx !$half : =T T : 75/7.0
ex2 approx ftz !$bhalf : =T T : 90/7.8
tanh approx f32|$half : =T T : 75/7.0
tanh approx !$bhalf : =T T : 90/7.8

-- Comparison and selection
$ordered = eq|ne|lt|le|gt|ge
$magnitude = $ordered|lo|ls|hi|hs
$floating = $ordered|equ|neu|ltu|leu|gtu|geu|num|nan
$truth = $word|f32|f16@53/4.2|bf16@90/7.8
setp eq|ne [$logic] $bits : =_pred|p T T pred?
setp $ordered [$logic] $signed : =_pred|p T T pred?
setp $magnitude [$logic] $unsigned : =_pred|p T T pred?
setp $floating [$logic] [ftz] f32|f16@53/4.2|f16x2@53/4.2 : =_pred|p T T pred?
setp $floating [$logic] f64|bf16@90/7.8|bf16x2@90/7.8 : =_pred|p T T pred?
set eq|ne [$logic] [ftz] $truth $bits : =T U U pred?
set $ordered [$logic] [ftz] $truth $signed : =T U U pred?
set $magnitude [$logic] [ftz] $truth $unsigned : =T U U pred?
set $floating [$logic] [ftz] $truth f32|f64 : =T U U pred?
set $floating [$logic] [ftz] f16|bf16@90/7.8 !f16 : =T U U pred? : 53/4.2
set $floating [$logic] [ftz] f16x2 !f16x2 : =T U U pred? : 53/4.2
set $floating [$logic] [ftz] !u16|s16|$word !f16 : =T U U pred? : 53/6.5
set $floating [$logic] [ftz] !$word !f16x2 : =T U U pred? : 53/6.5
set $floating [$logic] u16|s16|$word|bf16 !bf16 : =T U U pred? : 90/7.8
set $floating [$logic] $word|bf16x2 !bf16x2 : =b32 U U pred? : 90/7.8
selp $plain : =T T T pred
slct $plain s32 : =T T T U
slct [ftz] $plain f32 : =T T T U

-- Moves and conversions
$b128 = b128@70/8.3
$small = u8|s8|$int
$fp8 = e4m3x2|e5m2x2
$finite = [satfinite@/8.1]
mov [v2|v4] pred|$plain|$b128 : =T*v &%T*v
mov $bits|$b128 : =T pack
mov $bits|$b128 : =pack T
cvt [sat] $small $small : =T+ %U+
cvt $whole [ftz] [sat] $small f32 : =T+ U+
cvt $whole [sat] $small f16|f64|bf16@90/7.8 : =T+ U+
cvt $round [ftz] [sat] f32 $small|f64 : =T+ U+
cvt $round [sat] f16|f64|bf16@90/7.8 $small : =T+ U+
cvt [$whole] [ftz] [sat] f32 f32 : =T+ U+
cvt [$whole] [sat] f64 f64 : =T+ U+
cvt [$whole] [sat] f16 f16 : =T+ U+
cvt [$whole] !bf16 !bf16 : =T U : 90/7.8
cvt [ftz] [sat] f32 f16 : =T+ U+
cvt [ftz] [sat] f64 f32 : =T+ U+
cvt [sat] f64 f16 : =T+ U+
cvt $round [sat] f16|bf16@90/7.8 f64 : =T+ U+
cvt $round [ftz] [sat] f16 f32 : =T+ U+
cvt rn|rz [relu@80/7.0] $finite f16 f32 : =T+ U+
cvt rn|rz [relu] $finite !bf16 !f32 : =T U : 80/7.0
cvt $round [ftz@90/7.8] !bf16 !f32 : =T U : 80/7.0
cvt [$round] [ftz@90/7.8] !f32 !bf16 : =T U : 80/7.1
cvt [$round] !f16|f64 !bf16 : =T U : 90/7.8
cvt [$round] !bf16 !f16 : =T U : 90/7.8
cvt rn|rz [relu] $finite !f16x2 !f32 : =T+ U+ U+ : 80/7.0
cvt rn|rz [relu] $finite !bf16x2 !f32 : =T U U : 80/7.0
cvt !rs [relu] [satfinite] f16x2|bf16x2 f32 : =T U U b32 : 100a,103a/8.7
cvt rna $finite !tf32 f32 : =T U : 80/7.0
cvt !rn|rz [relu] [satfinite@100/8.6] !tf32 f32 : =T U : 90/7.8
cvt rn satfinite [relu] !$fp8 f32 : =T+ U U : 89/8.1
cvt rn satfinite [relu] !$fp8 f32 : =T+ U U : 90/7.8
cvt rn satfinite [relu] !$fp8 f16x2 : =T+ U+ : 89/8.1
cvt rn satfinite [relu] !$fp8 f16x2 : =T+ U+ : 90/7.8
cvt rn [relu] f16x2 !$fp8 : =T+ U+ : 89/8.1
cvt rn [relu] f16x2 !$fp8 : =T+ U+ : 90/7.8
cvt rn satfinite [relu] !e2m1x2|e2m3x2|e3m2x2 f32 : =T+ U U : $blackwell
cvt rn [relu] f16x2 !e2m1x2|e2m3x2|e3m2x2 : =T+ U+ : $blackwell
cvt !rs [relu] satfinite e2m1x4|e4m3x4|e5m2x4|e3m2x4|e2m3x4 f32 : =T U*4 b32 : 100a,103a/8.7
cvt rz|rp [satfinite] !ue8m0x2 f32 : =T U U : $blackwell
cvt rz|rp [satfinite] !ue8m0x2 bf16x2 : =T U : $blackwell
cvt rn bf16x2 !ue8m0x2 : =T U : $blackwell
cvt.pack sat u16|s16 s32 : =b32+ U+ U+ : 72/6.5
cvt.pack sat u8|s8|u4@75|s4@75|u2@75|s2@75 s32 b32 : =b32+ U+ U+ V+ : 72/6.5

-- Memory
$shared = shared|shared::cta@/7.8
$any_shared = $shared|shared::cluster@90/7.8
$generic_space = const|global|local|$any_shared|param@70/7.7|param::entry@70/8.3
$written = [global|local|$any_shared|param|param::func@/8.3]
$read = [global|local|$any_shared|param|param::func@/8.3|param::entry@/8.3|const]
$scope = cta|cluster@90/7.8|gpu|sys
$narrow = b8|u8|s8|b16|u16|s16|b32|$word|f32
$wide = b64|$long|f64
$hint = [L2::cache_hint@80/7.4]
$prefetch = [L2::64B@75/7.4|L2::128B@75/7.4|L2::256B@80/7.4]
$evict = L1::evict_normal@70/7.4|L1::evict_unchanged@70/7.4|L1::evict_first@70/7.4|L1::evict_last@70/7.4|L1::no_allocate@70/7.4
$evict_l2 = [L2::evict_normal|L2::evict_first|L2::evict_last]
$load = [weak@70/6.0|volatile] [ca|cg|cs|lu|cv|$evict] [nc@32/3.1] $hint $prefetch
$ordered_load = relaxed@70/6.0|acquire@70/6.0 $scope [mmio@70/8.2] [$evict] $hint $prefetch
$store = [weak@70/6.0|volatile] [wb|cg|cs|wt|$evict] $hint
$ordered_store = relaxed@70/6.0|release@70/6.0 $scope [mmio@70/8.2] [$evict] $hint
$to_register = =T+*v [S] b64?
$to_memory = [S] T+*v b64?
ld $load $read [v2|v4] $narrow : $to_register
ld $load $read [v2] $wide : $to_register
ld $load $read $b128 : $to_register
ld $load $read v8 b8|u8|s8 : $to_register
ld $load [global] $evict_l2 !v8 $narrow : $to_register : 100/8.8
ld $load [global] $evict_l2 !v4 !$wide : $to_register : 100/8.8
ld $ordered_load [global|$any_shared] [v2|v4] $narrow : $to_register
ld $ordered_load [global|$any_shared] [v2] $wide|$b128 : $to_register
ld $ordered_load [global] $evict_l2 !v8 $narrow : $to_register : 100/8.8
ld $ordered_load [global] $evict_l2 !v4 !$wide : $to_register : 100/8.8
ldu [global] [v2|v4] $narrow : =T+*v [S]
ldu [global] [v2] $wide|$b128 : =T+*v [S]
st $store $written [v2|v4] $narrow : $to_memory
st $store $written [v2] $wide : $to_memory
st $store $written $b128 : $to_memory
st $store $written v8 b8|u8|s8 : $to_memory
st $store [global] $evict_l2 !v8 $narrow : $to_memory : 100/8.8
st $store [global] $evict_l2 !v4 !$wide : $to_memory : 100/8.8
st $ordered_store [global|$any_shared] [v2|v4] $narrow : $to_memory
st $ordered_store [global|$any_shared] [v2] $wide|$b128 : $to_memory
st $ordered_store [global] $evict_l2 !v8 $narrow : $to_memory : 100/8.8
st $ordered_store [global] $evict_l2 !v4 !$wide : $to_memory : 100/8.8
st.bulk [weak] [$shared] : [S] any # : 100/8.6
prefetch [global|local] L1|L2 : []
prefetch [global] !L2::evict_last|L2::evict_normal : [] : 80/7.4
prefetch [const|param] !tensormap : [] : 90/8.0
prefetchu L1 : []
applypriority [global] L2::evict_normal : [S] #128 : 80/7.4
discard [global] L2 : [S] #128 : 80/7.4
$priorities = L2::evict_last|L2::evict_normal|L2::evict_first|L2::evict_unchanged [L2::evict_first|L2::evict_unchanged]
createpolicy range [global] $priorities b64 : =T [] b32 b32 : 80/7.4
createpolicy [fractional] $priorities b64 : =T f32? : 80/7.4
createpolicy cvt L2 b64 : =T T : 80/7.4
isspacep $generic_space : =pred &any
cvta $generic_space u32|u64 : =T &T
cvta.to $generic_space u32|u64 : =T T
mapa [shared::cluster] u32|u64 : =T &T u32 : 90/7.8
getctarank [shared::cluster] u32|u64 : =u32 &T : 90/7.8
stacksave u32|u64 : =T : 52/7.3
stackrestore u32|u64 : T : 52/7.3
alloca [local] u32|u64 : =T T #? : 52/7.3

-- Atomics
$atomic_scope = [cta@60/5.0|cluster@90/7.8|gpu@60/5.0|sys@60/5.0]
$atom = [relaxed@70/6.0|acquire@70/6.0|release@70/6.0|acq_rel@70/6.0] $atomic_scope $hint
$red = [relaxed@70/6.0|release@70/6.0] $atomic_scope $hint
$atomic_space = [global|$any_shared]
$atomic_half = f16@70/6.3|f16x2@60/6.2|bf16@90/7.8|bf16x2@90/7.8
atom $atom $atomic_space !add $word|u64|f32|f64@60/5.0 : =_T [S] T b64?
atom $atom $atomic_space !add noftz $atomic_half : =_T [S] T b64?
atom $atom $atomic_space !min|max $word|u64@32/3.1|s64@32/3.1 : =_T [S] T b64?
atom $atom $atomic_space inc|dec u32 : =_T [S] T b64?
atom $atom $atomic_space !$logic b32|b64@32/3.1 : =_T [S] T b64?
atom $atom $atomic_space !exch b32|b64|b128@90/8.3 : =_T [S] T b64?
atom $atom $atomic_space !cas b16@70/6.3|b32|b64|b128@90/8.3 : =_T [S] T T
atom $atom [global] add !v2|v4 f32 : =_T*v [S] T*v b64? : 90/8.1
atom $atom [global] add|min|max noftz !v2|v4|v8 $half|$bhalf : =_T*v [S] T*v b64? : 90/8.1
red $red $atomic_space !add $word|u64|f32|f64@60/5.0 : [S] T b64?
red $red $atomic_space !add noftz $atomic_half : [S] T b64?
red $red $atomic_space !min|max $word|u64@32/3.1|s64@32/3.1 : [S] T b64?
red $red $atomic_space inc|dec u32 : [S] T b64?
red $red $atomic_space !$logic b32|b64@32/3.1 : [S] T b64?
red $red [global] add !v2|v4 f32 : [S] T*v b64? : 90/8.1
red $red [global] add|min|max noftz !v2|v4|v8 $half|$bhalf : [S] T*v b64? : 90/8.1
$multimem = [weak|relaxed|acquire|release] [$scope] [global] [v2|v4|v8] b32|$word|f32|$wide|$half|$bhalf|e4m3*@$blackwell|e5m2*@$blackwell
multimem.ld_reduce add|min|max|$logic [acc::f32@/8.2|acc::f16@$blackwell] $multimem : =any [S] : 90/8.1
multimem.st $multimem : [S] any : 90/8.1
multimem.red add|min|max|$logic [acc::f32] $multimem : [S] any : 90/8.1

-- Asynchronous copies
$bytes = mbarrier::complete_tx::bytes
$reduction = add|inc|dec|min|max|$logic
$rank = 1d|2d|3d|4d|5d
$tiling = tile|im2col|im2col::w::128@$tensor_core
$pairing = [cta_group::1@$tensor_core|cta_group::2@$tensor_core]
cp.async ca $shared global $hint $prefetch : [S] [R] #4|8|16 u32? b64? : 80/7.0
cp.async cg $shared global $hint $prefetch : [S] [R] #16 u32? b64? : 80/7.0
cp.async ca $shared global $hint $prefetch : [S] [R] #4|8|16 pred@/7.5 b64? : 80/7.0
cp.async cg $shared global $hint $prefetch : [S] [R] #16 pred@/7.5 b64? : 80/7.0
cp.async ca $shared global L2::cache_hint $prefetch : [S] [R] #4|8|16 b64 : 80/7.4
cp.async cg $shared global L2::cache_hint $prefetch : [S] [R] #16 b64 : 80/7.4
cp.async !commit_group|wait_all : : 80/7.0
cp.async.wait_group : # : 80/7.0
cp.async.mbarrier.arrive [noinc] [$shared] b64 : [S] : 80/7.0
cp.async.bulk shared::cluster|shared::cta@/8.6|shared@/8.6 global $bytes [multicast::cluster] $hint
  : [S] [R] u32 [] ... : 90/8.0
cp.async.bulk shared::cluster $shared $bytes : [S] [R] u32 [] : 90/8.0
cp.async.bulk global $shared bulk_group $hint [cp_mask@100/8.6] : [S] [R] u32 ... : 90/8.0
cp.async.bulk.prefetch L2 global $hint : [S] u32 b64? : 90/8.0
cp.async.bulk.commit_group : : 90/8.0
cp.async.bulk.wait_group [read] : # : 90/8.0
cp.async.bulk.tensor $rank shared::cluster global $bytes [multicast::cluster] $pairing $hint
  [$tiling|tile::gather4@$tensor_core|im2col::w@$tensor_core] : [S] [] [] ... : 90/8.0
cp.async.bulk.tensor $rank !$shared global $bytes $pairing $hint
  [$tiling|tile::gather4@100|im2col::w@100] : [S] [] [] ... : 90/8.6
cp.async.bulk.tensor $rank global $shared bulk_group $hint
  [tile|im2col_no_offs|tile::scatter4@$tensor_core] : [] [R] b64? : 90/8.0
cp.async.bulk.prefetch.tensor $rank L2 global $hint
  [$tiling|tile::gather4@$tensor_core|im2col::w@$tensor_core] : [] ... : 90/8.0
cp.reduce.async.bulk shared::cluster $shared $bytes $reduction b32|$word|b64|$long
  : [S] [R] u32 [] : 90/8.0
cp.reduce.async.bulk global $shared bulk_group $hint $reduction [noftz] f16|bf16|b32|$word|f32|$wide
  : [S] [R] u32 b64? : 90/8.0
cp.reduce.async.bulk.tensor $rank global $shared $reduction [tile|im2col_no_offs] bulk_group $hint
  : [] [R] b64? : 90/8.0
st.async [weak|cluster@/8.7] [$any_shared] $bytes [v2|v4] b32|$word|f32|$wide : [S] T*v [] : 90/8.1
st.async [mmio] !release|weak [$scope] [global] $narrow|$wide : [S] T+ : 100/8.7
red.async relaxed cluster [$any_shared] $bytes $reduction b32|$word|$long : [S] T [] : 90/8.1
red.async [mmio] !release $scope [global] add $word|$long : [S] T : 100/8.7
$tensor_map = [global|$shared] b1024 b32|b64
tensormap.replace tile global_address|rank|elemtype|interleave_layout|swizzle_mode|fill_mode|swizzle_atomicity@$blackwell
  $tensor_map : [S] any : 90a,100f,110f,120f/8.3
tensormap.replace tile box_dim|global_dim|global_stride|element_stride
  $tensor_map : [S] # any : 90a,100f,110f,120f/8.3
tensormap.cp_fenceproxy global $shared tensormap::generic release $scope sync aligned
  : [S] [R] #128 : 90/8.3

-- Control. Calls have rules of their own.
bra [uni] : label
brx.idx [uni] : u32 labels : 30/6.0
call [uni] : ...
ret [uni] :
exit|trap|brkpt :
nanosleep u32 : T : 70/6.3
pmevent [mask] : #
setmaxnreg inc|dec sync aligned u32 : # : 90a,100f,110f,120f/8.0
griddepcontrol launch_dependents|wait : : 90/7.8
clusterlaunchcontrol.try_cancel async [$shared] $bytes [multicast::cluster::all@$blackwell] b128
  : [S] [S] : 100/8.6
clusterlaunchcontrol.query_cancel is_canceled pred b128 : =T U : 100/8.6
clusterlaunchcontrol.query_cancel [get_first_ctaid*] [v4] b32 b128 : =T*v U : 100/8.6

-- Barriers and fences
$cta = [cta@/7.8]
bar $cta sync : u32 u32?
bar $cta arrive : u32 u32
bar $cta red popc u32 : =T u32 pred
bar $cta red popc u32 : =T u32 u32 pred
bar $cta red and|or pred : =T u32 pred
bar $cta red and|or pred : =T u32 u32 pred
bar.warp.sync : b32 : 30/6.0
barrier $cta sync [aligned] : u32 u32? : 30/6.0
barrier $cta arrive [aligned] : u32 u32 : 30/6.0
barrier $cta red popc [aligned] u32 : =T u32 pred : 30/6.0
barrier $cta red popc [aligned] u32 : =T u32 u32 pred : 30/6.0
barrier $cta red and|or [aligned] pred : =T u32 pred : 30/6.0
barrier $cta red and|or [aligned] pred : =T u32 u32 pred : 30/6.0
barrier.cluster arrive [release@/8.0|relaxed@/8.0] [aligned] : : 90/7.8
barrier.cluster wait [acquire@/8.0] [aligned] : : 90/7.8
membar cta|gl|sys :
membar.proxy alias : : 60/7.5
fence [sc|acq_rel|acquire|release] $scope : : 70/6.0
fence.mbarrier_init release cluster : : 90/8.0
fence [proxy] [async::generic] acquire|release !sync_restrict::shared::cluster|sync_restrict::shared::cta cluster
  : : 90/8.6
fence.proxy alias [sc|acq_rel] [$scope] : : 70/7.5
fence|membar !proxy !async [global|$any_shared] : : 90/8.0
fence.proxy !tensormap::generic release $scope : : 90/8.3
fence.proxy !tensormap::generic acquire $scope : [] #128 : 90/8.3
$near = [cta@/8.0|cluster@90/8.0]
$arrival = [release@/8.0|relaxed@90/8.6] $near [$shared|shared::cluster@90/8.0] b64
$waiting = [acquire@/8.0|relaxed@90/8.6] $near [$shared] b64
mbarrier.init [$shared] b64 : [S] u32 : 80/7.0
mbarrier.inval [$shared] b64 : [S] : 80/7.0
mbarrier !expect_tx|complete_tx [relaxed] $near [$any_shared] b64 : [S] u32 : 90/8.0
mbarrier.arrive_drop $arrival : =_T [S] u32?@90/7.8 : 80/7.0
mbarrier.arrive $arrival : =T [S] u32?@90/7.8 : 80/7.0
mbarrier.arrive $arrival : =_T [S] u32?@90/7.8 : 80/7.1
mbarrier.arrive_drop noComplete $arrival : =_T [S] u32 : 80/7.0
mbarrier.arrive noComplete $arrival : =T [S] u32 : 80/7.0
mbarrier.arrive noComplete $arrival : =_T [S] u32 : 80/7.1
mbarrier !arrive|arrive_drop !expect_tx $arrival : =_T [S] u32 : 90/8.0
mbarrier.test_wait $waiting : =pred [S] T : 80/7.0
mbarrier.test_wait.parity $waiting : =pred [S] u32 : 80/7.1
mbarrier.try_wait $waiting : =pred [S] T u32? : 90/7.8
mbarrier.try_wait.parity $waiting : =pred [S] u32 u32? : 90/7.8
mbarrier.pending_count b64 : =u32 T : 80/7.0

-- Warps
shfl.sync up|down|bfly|idx b32 : =T|p T T T T : 30/6.0
shfl up|down|bfly|idx b32 : =T|p T T T : 30/3.0
vote.sync all|any|uni pred : =T pred b32 : 30/6.0
vote.sync ballot b32 : =T pred b32 : 30/6.0
vote all|any|uni pred : =T pred
vote ballot b32 : =T pred
match any sync b32|b64 : =b32 T b32 : 70/6.0
match all sync b32|b64 : =_b32|p T b32 : 70/6.0
activemask b32 : =T : 30/6.2
redux.sync add|min|max $word : =T T b32 : 80/7.0
redux.sync $logic b32 : =T T b32 : 80/7.0
redux.sync min|max [abs] [NaN] !f32 : =T T b32 : 100f/8.6
elect.sync : =_b32|p b32 : 90/8.0

-- Matrices
$mma = mma.sync aligned row col
$sparse = mma.sync !sp|sp::ordered_metadata@/8.5 aligned row col
$int8 = [satfinite] s32 u8|s8 u8|s8 s32
$int4 = [satfinite] s32 u4|s4 u4|s4 s32
$int1 = xor|and@80/7.1 popc s32 b1 b1 s32
$byte = e4m3|e5m2
$tiny = $byte|e3m2|e2m3|e2m1
$scaled = !block_scale kind::mxf4|kind::mxf4nvf4|kind::mxf8f6f4 [scale_vec::1X|scale_vec::2X|scale_vec::4X] f32 $tiny $tiny f32 ue8m0|ue4m3
$fragments = =b32* b32* b32* b32*
mma.sync aligned row|col row|col !m8n8k4 f16|f32 f16 f16 f16|f32 : =b32* b32*2 b32*2 b32* : 70/6.4
$mma !m16n8k8 f16 f16 f16 f16 : =b32*2 b32*2 b32*1 b32*2 : 75/6.5
$mma !m16n8k8 f32 f16 f16 f32 : =T*4 b32*2 b32*1 W*4 : 75/6.5
$mma !m16n8k8 f32 !bf16 bf16 f32 : =T*4 b32*2 b32*1 W*4 : 80/7.0
$mma !m16n8k16 f16 f16 f16 f16 : =b32*2 b32*4 b32*2 b32*2 : 80/7.0
$mma !m16n8k16 f32 f16 f16 f32 : =T*4 b32*4 b32*2 W*4 : 80/7.0
$mma !m16n8k16 f32 bf16 bf16 f32 : =T*4 b32*4 b32*2 W*4 : 80/7.0
$mma !m16n8k4 f32 tf32 tf32 f32 : =T*4 b32*2 b32*1 W*4 : 80/7.0
$mma !m16n8k8 f32 !tf32 tf32 f32 : =T*4 b32*4 b32*2 W*4 : 80/7.0
$mma !m8n8k4 [$round] !f64 f64 f64 f64 : =T*2 T*1 T*1 T*2 : 80/7.0
$mma !m16n8k4 [$round] !f64 f64 f64 f64 : =T*4 T*2 T*1 T*4 : 90/7.8
$mma !m16n8k8 [$round] !f64 f64 f64 f64 : =T*4 T*4 T*2 T*4 : 90/7.8
$mma !m16n8k16 [$round] !f64 f64 f64 f64 : =T*4 T*8 T*4 T*4 : 90/7.8
$mma !m8n8k16 $int8 : =T*2 b32*1 b32*1 T*2 : 75/6.5
$mma !m16n8k16 $int8 : =T*4 b32*2 b32*1 T*4 : 80/7.0
$mma !m16n8k32 $int8 : =T*4 b32*4 b32*2 T*4 : 80/7.0
$mma !m8n8k32 $int4 : =T*2 b32*1 b32*1 T*2 : 75/6.5
$mma !m16n8k32 $int4 : =T*4 b32*2 b32*1 T*4 : 80/7.0
$mma !m16n8k64 $int4 : =T*4 b32*4 b32*2 T*4 : 80/7.0
$mma !m8n8k128 $int1 : =T*2 b32*1 b32*1 T*2 : 75/7.0
$mma !m16n8k128 $int1 : =T*4 b32*2 b32*1 T*4 : 80/7.0
$mma !m16n8k256 $int1 : =T*4 b32*4 b32*2 T*4 : 80/7.0
$mma !m16n8k32 f32|f16@/8.7 !$byte $byte f32|f16 : =b32* b32*4 b32*2 b32* : 89/8.4
$mma !m16n8k16 f32|f16 !$byte $byte f32|f16 : =b32* b32*2 b32*1 b32* : 89/8.7
$mma m16n8k32 !kind::f8f6f4 f32|f16 $byte $byte f32|f16 : =b32* b32*4 b32*2 b32* : 100f,110f,120f/8.6
$mma m16n8k32 !kind::f8f6f4 f32|f16 $tiny $tiny f32|f16 : =b32* b32*4 b32*2 b32* : 120f/8.7
$mma m16n8k32|m16n8k64 $scaled : $fragments ... : 120f/8.7
$sparse m16n8k16|m16n8k32 f16|f32 f16|bf16 f16|bf16 f16|f32 : $fragments b32 # : 80/7.1
$sparse m16n8k8|m16n8k16 f32 tf32 tf32 f32 : $fragments b32 # : 80/7.1
$sparse m16n8k32|m16n8k64 $int8 : $fragments b32 # : 80/7.1
$sparse m16n8k64|m16n8k128 $int4 : $fragments b32 # : 80/7.1
$sparse m16n8k64|m16n8k32@/8.7 f32|f16@/8.7 !$byte $byte f32|f16 : $fragments b32 # : 89/8.4
$sparse m16n8k64 !kind::f8f6f4 f32|f16 $byte $byte f32|f16 : $fragments b32 # : 100f,110f,120f/8.6
$sparse m16n8k64 !kind::f8f6f4 f32|f16 $tiny $tiny f32|f16 : $fragments b32 # : 120f/8.7
$sparse m16n8k64|m16n8k128@120a,121a $scaled : $fragments ... : 120f/8.7
ldmatrix sync aligned m8n8 x1|x2|x4 [trans] [$shared] b16 : =b32*v [S] : 75/6.5
ldmatrix sync aligned !m8n16|m16n16 x1|x2|x4 [trans] [$shared] b8|b8x16 [b6x16_p32|b4x16_p64]
  : =b32* [S] : $blackwell
stmatrix sync aligned m8n8 x1|x2|x4 [trans] [$shared] b16 : [S] b32*v : 90/7.8
stmatrix sync aligned !m16n8 x1|x2|x4 trans [$shared] b8 : [S] b32*v : $blackwell
movmatrix sync aligned m8n8 trans b16 : =b32 b32 : 75/7.8

$wmma = sync [aligned] row|col m16n16k16|m8n32k16@/6.1|m32n8k16@/6.1|m8n8k32@75/6.3|m8n8k128@75/6.3|m16n16k8@80/7.0|m8n8k4@80/7.0
$accumulator = f16|f32|s32@72/6.3|f64
$factor = f16|s8|u8|s4|u4|b1|bf16@80/7.0|tf32|f64
wmma.load a|b $wmma [global|$shared] s8@72/6.3|u8@72/6.3|$factor : =any* [S] any? : 70/6.0
wmma.load c $wmma [global|$shared] $accumulator : =any* [S] any? : 70/6.0
wmma.store d $wmma [global|$shared] $accumulator : [S] any* any? : 70/6.0
wmma.mma $wmma row|col [satfinite] f16|f32 f16|f32 : $fragments : 70/6.0
wmma.mma $wmma row|col [satfinite] [$round] [xor|and@80/7.1] [popc] $accumulator $factor $factor $accumulator
  : =any* any* any* any* : 70/6.0

$group = wgmma.mma_async [sp@/8.2] sync aligned m64n*
$group f16|f32 f16|bf16|tf32|$byte f16|bf16|tf32|$byte : =b32* any b64 ... : 90a/8.0
$group [satfinite] s32 s8 s8|u8@/8.4 : =b32* any b64 ... : 90a/8.0
$group [satfinite] s32 u8 u8|s8@/8.4 : =b32* any b64 ... : 90a/8.0
$group and popc s32 b1 b1 : =b32* any b64 ... : 90a/8.0
wgmma !fence|commit_group sync aligned : : 90a/8.0
wgmma.wait_group sync aligned : # : 90a/8.0

$ctas = cta_group::1|cta_group::2
$lanes = sync [aligned] 16x64b|16x128b|16x256b|32x32b|16x32bx2 x1|x2|x4|x8|x16|x32|x64|x128
tcgen05.alloc $ctas sync aligned [$shared] b32 : [S] T : $tensor_core
tcgen05.dealloc $ctas sync aligned b32 : T T : $tensor_core
tcgen05.relinquish_alloc_permit $ctas sync aligned : : $tensor_core
tcgen05.ld $lanes [pack::16b] b32 : =T* [] #? : $tensor_core
tcgen05.ld.red $lanes min|max [abs] [NaN] f32|$word : =b32* =b32 [] #? : 103f,110f/8.8
tcgen05.st $lanes [unpack::16b] b32 : [] ... : $tensor_core
tcgen05 !wait::ld|wait::st sync aligned : : $tensor_core
tcgen05 !fence::before_thread_sync|fence::after_thread_sync : : $tensor_core
tcgen05.cp $ctas 128x256b|4x256b|128x128b|64x128b|32x128b [warpx2::02_13|warpx2::01_23|warpx4] [b8x16]
  [b6x16_p32|b4x16_p64] : [] b64 : $tensor_core
tcgen05.shift $ctas down : [] : 100a,103a,110a/8.6
tcgen05.commit $ctas mbarrier::arrive::one [shared::cluster] [multicast::cluster] b64 : [] b16? : $tensor_core
tcgen05.mma [ws] [sp] $ctas [block_scale] [ashift] [collector::*]
  kind::f16|kind::tf32|kind::f8f6f4|kind::mxf8f6f4|kind::mxf4|kind::mxf4nvf4@/8.7|kind::i8@100a,110a
  [scale_vec::*@100a,103a,110a|block16@/8.8|block32@/8.8] : [] ... : $tensor_core

-- Textures and surfaces
$geometry = 1d|2d|3d|a1d|a2d
$edge = trap|clamp|zero
tex [base|level|grad] $geometry|cube|acube|2dms|a2dms v2|v4 $word|f32|f16@53/4.2|f16x2@53/4.2 s32|f32
  : =any*|p [] ...
tld4 r|g|b|a 2d|a2d|cube|acube v4 $word|f32 f32 : =any*|p [] ...
txq [level] width|height|depth|channel_data_type|channel_order|normalized_coords|array_size|num_mipmap_levels|num_samples|force_unnormalized_coords|filter_mode|addr_mode_*
  b32 : =T [] any?
suq width|height|depth|channel_data_type|channel_order|array_size|memory_layout b32 : =T []
istypep texref|samplerref|surfref : =pred &any : 30/4.0
suld b $geometry [ca|cg|cs|cv] [v2|v4] b8|$bits $edge : =any []
sust b|p $geometry [wb|cg|cs|wt] [v2|v4] b8|$bits $edge : [] any
sured b|p add|and|or $geometry b32|b64|$word|$long $edge : [] any
sured b|p !min|max $geometry b32|$word|b64@50/8.1|u64@50/8.1|s64@50/8.1 $edge : [] any

-- Video
vadd|vsub|vabsdiff|vmin|vmax $word $word $word [sat] [add|min|max] : =u32 u32 u32 u32?
vshl|vshr $word $word u32 [sat] clamp|wrap [add|min|max] : =u32 u32 u32 u32?
vmad $word $word $word [po] [sat] [shr7|shr15] : =u32 u32 u32 u32
vset $word $word $magnitude [add|min|max] : =u32 u32 u32 u32?
vadd2|vsub2|vavrg2|vabsdiff2|vmin2|vmax2|vadd4|vsub4|vavrg4|vabsdiff4|vmin4|vmax4
  $word $word $word [sat|add] : =u32 u32 u32 u32 : 30/3.0
vset2|vset4 $word $word $magnitude [add] : =u32 u32 u32 u32 : 30/3.0
)";

std::string_view instruction_table() noexcept {
  return instruction_rows;
}

}  // namespace gantry::ptx
