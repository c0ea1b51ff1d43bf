// Its name is a keyword of C++.
extern "C" __global__ void named_like_a_keyword() {}
