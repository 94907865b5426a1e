// A libcuda from CUDA 9.0 that lacks nearly every symbol, to test that a client probes before it calls.

extern "C" int cuInit(unsigned) { return 0; }

extern "C" int cuDriverGetVersion(int *version) {
    if (!version) return 1;  // CUDA_ERROR_INVALID_VALUE
    *version = 9000;
    return 0;
}
