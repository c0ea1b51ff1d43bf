#ifdef FROM_TARGET
#include <sum.cuh>
#endif

extern "C" __global__ void same(int* out) {
#ifdef FROM_TARGET
  *out = FROM_TARGET;
#else
  *out = FROM_OPTIONS;
#endif
}
