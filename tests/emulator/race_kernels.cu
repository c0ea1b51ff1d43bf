// Kernels for the tests of the race check, and of fresh memory.

extern "C" {

__global__ void write_bytes(char* to, unsigned stride) {
  to[(blockIdx.x * blockDim.x + threadIdx.x) * stride] = 1;
}

__global__ void read_word(const unsigned* from) {
  if (*from == 0x12345678) __trap();
}

__global__ void add_atomically(unsigned* to) {
  atomicAdd(to, 1);
}

__global__ void write_volatile(volatile unsigned* to) {
  *to = 1;
}

__global__ void wait_for_flag(const volatile unsigned* flag) {
  while (*flag != 1) {
  }
}

__global__ void publish(unsigned* words) {
  words[1] = 7;
  __threadfence();
  *static_cast<volatile unsigned*>(words) = 1;
}

__global__ void consume(unsigned* words) {
  while (*static_cast<volatile unsigned*>(words) != 1) {
  }
  __threadfence();
  ++words[1];
}

__global__ void add_under_lock(unsigned* words) {
  while (atomicCAS(words, 0, 1) != 0) {
  }
  __threadfence();
  ++words[1];
  __threadfence();
  atomicExch(words, 0);
}

/// Each block reports its first sight of shared and local memory, and then overwrites both.
__global__ void report_fresh(unsigned* to, unsigned index) {
  __shared__ volatile unsigned shared[4];
  volatile unsigned local[4];
  to[2 * blockIdx.x] = shared[index];
  to[2 * blockIdx.x + 1] = local[index];
  shared[index] = 0;
  local[index] = 0;
}

__global__ void borrow_from_heap(unsigned* to) {
  unsigned* volatile word = new unsigned{1};
  *to = *word;
  delete word;
}

}  // extern "C"
