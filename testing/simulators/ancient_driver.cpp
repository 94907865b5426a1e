// A libcuda from CUDA 9.0 and a libamdhip64 from ROCm 5.2, which lack nearly every symbol, to test that
// a client probes before it calls.

extern "C" int cuInit(unsigned) { return 0; }

extern "C" int cuDriverGetVersion(int *version) {
    if (!version) return 1;  // CUDA_ERROR_INVALID_VALUE
    *version = 9000;
    return 0;
}

extern "C" int hipRuntimeGetVersion(int *version) {
    if (!version) return 1;  // hipErrorInvalidValue
    *version = 50221153;
    return 0;
}
